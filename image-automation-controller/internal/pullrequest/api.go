package pullrequest

import (
	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/githost"
	"github.com/winchcd/winch/internal/redact"
)

// api makes the requests about one repository. The host sets its Base and Right.
type api struct {
	githost.API
	route access.Route
}

func newAPI(settings Settings, repo githost.Repository) (*api, error) {
	a := &api{route: settings.Route, API: githost.API{
		Site: repo.Site.Host, GitHub: settings.Provider == "github", UserAgent: "winch-image-automation-controller",
		Timeout: "the GitRepository's timeout", Authorities: "ca.crt in the Secret", Secrets: redact.New(),
	}}
	own, err := access.ReadTLS(settings.Secret)
	if err != nil {
		return nil, err
	}
	if own != (access.TLS{}) {
		a.route.TLS = own
	}
	if proxy := a.route.Proxy; proxy != nil {
		password, _ := proxy.User.Password()
		a.Secrets.Add(password, access.BasicToken(proxy.User.Username(), password))
	}
	a.Transport = settings.Connections.Transport(a.route)
	a.Login, err = readLogin(settings, repo, a.Secrets)
	return a, err
}
