package sources

import (
	"cmp"
	"strings"

	argov1 "github.com/winchcd/winch/apis/argo/v1alpha1"
	sourcev1 "github.com/winchcd/winch/apis/source/v1"
	"github.com/winchcd/winch/internal/application/repourl"
	"github.com/winchcd/winch/internal/lifecycle"
)

const headRevision = "HEAD"

// wish is a request, with all that makes no difference to the source taken out.
type wish struct {
	// kind is that of the object with the artifact.
	kind                       string
	address                    repourl.Address
	chart, revision, tagPrefix string
	// addressHasChart is set if the address goes on to the chart's name.
	addressHasChart bool
	passCredentials bool
	// signers are sorted key IDs.
	signers     []string
	credentials credentials
}

func readSource(request Request) (w wish, err error) {
	source := request.Source
	if w.address, err = repourl.Parse(source.RepoURL); err != nil {
		return w, invalid("repoURL %w", err)
	}
	w.revision = cmp.Or(strings.TrimSpace(source.TargetRevision), headRevision)
	switch {
	case source.Chart != "":
		// Argo CD takes an oci:// URL for the chart's own address, and Helm for that of the folder around it.
		w.addressHasChart = w.address.IsRegistry() && !w.address.Bare && w.address.LastElement() == source.Chart
		w.passCredentials = source.Helm != nil && source.Helm.PassCredentials && !w.address.IsRegistry()
		err = w.wantChart(source.Chart)
	case w.address.Bare:
		err = invalid("repoURL has no scheme, which only the registry of a chart may leave out")
	case w.address.IsRegistry():
		w.kind = sourcev1.OCIRepositoryKind
	default:
		w.kind, w.tagPrefix, w.signers = sourcev1.GitRepositoryKind, source.TagPrefix, Signers(request.SignatureKeys)
		return w, nil
	}
	switch {
	case err != nil:
	case source.TagPrefix != "":
		err = lifecycle.Unsupported("tagPrefix with a source that is not a Git repository")
	case len(request.SignatureKeys) > 0:
		err = lifecycle.Unsupported("the project's spec.signatureKeys with a source that is not a Git repository")
	}
	return w, err
}

func readDependency(chart argov1.ChartDependency, known known) (w wish, err error) {
	var repository *entry
	if alias, isAlias := aliasOf(strings.TrimSpace(chart.Repository)); isAlias {
		if repository = known.repositoryNamed(alias); repository == nil {
			return w, invalid("the project may use no repository Secret of type helm with the name %q", alias)
		}
		w.address = repository.address
	} else {
		if w.address, err = repourl.Parse(chart.Repository); err != nil {
			return w, invalid("its repository %w", err)
		}
		repository = known.repositoryAt(w.address, true)
	}
	w.revision, w.credentials = cmp.Or(strings.TrimSpace(chart.Version), headRevision), known.choose(w.address, repository)
	err = w.wantChart(chart.Name)
	return w, err
}

func aliasOf(repository string) (string, bool) {
	if name, found := strings.CutPrefix(repository, "@"); found {
		return name, true
	}
	return strings.CutPrefix(repository, "alias:")
}

func (w *wish) wantChart(name string) error {
	w.kind, w.chart = sourcev1.HelmChartKind, name
	if w.revision == headRevision {
		w.revision = "*"
	}
	switch {
	case w.address.IsSSH():
		return invalid("a chart cannot come from the SSH address %s: for a chart in Git, give its path", w.address)
	case repourl.Climbs(name):
		return invalid("%q is not the name of a chart", name)
	}
	return nil
}

// url is that of the GitRepository, OCIRepository or HelmRepository.
func (w wish) url() string {
	url := w.address.ForSpec()
	if w.addressHasChart {
		return url[:strings.LastIndexByte(url, '/')]
	}
	return url
}
