package pullrequest

import (
	"cmp"
	"errors"
	"strings"
	"unicode"

	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/githost"
	"github.com/winchcd/winch/internal/githubapp"
	"github.com/winchcd/winch/internal/redact"
)

// readLogin prefers token, and then goes by Git's order: an App, bearerToken, password.
func readLogin(settings Settings, repo githost.Repository, secrets *redact.Values) (githost.Login, error) {
	secret := &access.Secret{Data: settings.Secret}
	own, bearer := secret.Word("token"), secret.Word("bearerToken")
	username, password := cmp.Or(secret.Text("username"), repo.Username), secret.Text("password")
	token := cmp.Or(own, bearer, strings.TrimSpace(password))
	secrets.Add(token, password)
	isApp := own == "" && githubapp.Describes(settings.Secret)
	switch {
	case secret.Err != nil:
		return githost.Login{}, secret.Err
	case isApp && settings.Provider != "github":
		return githost.Login{}, errors.New("it describes a GitHub App, so provider must be github")
	case isApp:
		app, err := githubapp.Read(settings.Secret)
		return githost.Login{App: app, Tokens: cmp.Or(settings.Tokens, new(githubapp.TokenCache))}, err
	case len(settings.Secret["identity"]) > 0 && own+bearer == "":
		// The password beside an SSH key is its passphrase.
		return githost.Login{}, errors.New("it has an SSH key, and pull requests need a token")
	case token == "":
		return githost.Login{}, errors.New("it needs token, bearerToken or password, or on GitHub the keys of an App")
	case settings.Provider == "gitea" && own+bearer == "" && username != "":
		// Gitea takes a token here as well as a real password.
		credentials := access.BasicToken(username, password)
		secrets.Add(credentials)
		return githost.Login{Header: map[string]string{"Authorization": "Basic " + credentials}}, nil
	case strings.ContainsFunc(token, unicode.IsControl):
		return githost.Login{}, errors.New("its token has more than one line, or a control character")
	case settings.Provider == "github":
		return githost.Login{Header: githost.GitHubHeader(token)}, nil
	}
	// GitLab takes an OAuth token only in this header, and its other tokens too.
	return githost.Login{Header: map[string]string{"Authorization": "Bearer " + token}}, nil
}
