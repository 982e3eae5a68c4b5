package precheck

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	kubeversion "k8s.io/apimachinery/pkg/version"

	"github.com/winchcd/winch/cli/internal/crdcheck"
)

// role is what an API version is written for.
type role int

const (
	// declares is a manifest's own, or a patch's.
	declares role = iota
	// selects is a target's, which silently matches nothing if the objects have another.
	selects
	refers
)

// use is a place that names a version of one of Flux's kinds that Winch does not serve.
type use struct {
	in    *object
	field string
	role  role
	// kind has the version as written. In a target, its Kind may be empty or a pattern.
	kind schema.GroupVersionKind
	// name is a pattern in a target.
	name string
	// served is the version to write, and obstacle says why a person must do that.
	served, obstacle string
}

// usesIn also looks into the object's patches.
func (in *inspection) usesIn(o *object) (uses []*use) {
	walk(o.Object, "", func(path string, fields map[string]any) {
		if strings.HasPrefix(path, "status") || strings.HasPrefix(path, "metadata") {
			return
		}
		u := &use{in: o, field: join(path, "apiVersion"), role: refers, name: textAt(fields, "metadata", "name")}
		u.kind = schema.FromAPIVersionAndKind(textAt(fields, "apiVersion"), textAt(fields, "kind"))
		if version := textAt(fields, "version"); version != "" && fields["apiVersion"] == nil {
			u.field, u.role, u.kind.Group, u.kind.Version = join(path, "version"), selects, textAt(fields, "group"), version
			if u.name = textAt(fields, "name"); u.kind.Group == "" && strings.HasSuffix(path, "target") {
				in.guessGroup(u)
			}
		} else if path == "" || fields["metadata"] != nil {
			u.role = declares
		}
		if u.resolve() {
			if u.role == declares {
				u.noteLostFields(fields)
			} else if u.role == selects && o.file != nil {
				in.checkReach(u)
			}
			uses = append(uses, u)
		}
	})
	for _, p := range o.patches() {
		for _, body := range p.inline {
			uses = append(uses, in.usesIn(body)...)
		}
	}
	return uses
}

// guessGroup finds the group of a target that names none, by the objects that it could match.
func (in *inspection) guessGroup(u *use) {
	var foreign bool
	for key, objects := range in.byName {
		for _, o := range objects {
			if kind := o.GroupVersionKind(); !matches(u.kind.Kind, key.kind) || !matches(u.kind.Version, kind.Version) {
				continue
			} else if served := servedVersions()[kind.GroupKind()]; served == "" || served == kind.Version || u.kind.Group != "" && u.kind.Group != kind.Group {
				foreign = true
			} else {
				u.kind.Group = kind.Group
			}
		}
	}
	if foreign {
		u.obstacle = "the target also matches other objects"
		return
	}
	for kind := range servedVersions() {
		if kind.Kind == u.kind.Kind && !slices.Contains(commonKindNames, kind.Kind) {
			u.kind.Group = kind.Group
		}
	}
}

// commonKindNames are those that other projects use too.
var commonKindNames = []string{"Alert", "Bucket", "Provider", "Receiver"}

// checkReach keeps a target from being rewritten unless it would then match the same manifests.
func (in *inspection) checkReach(u *use) {
	var matched bool
	var gained []string
	for _, objects := range in.byName {
		for _, o := range objects {
			switch kind := o.GroupVersionKind(); {
			case kind.Group != u.kind.Group || !matches(u.kind.Kind, kind.Kind):
			case matches(u.kind.Version, kind.Version):
				matched = true
			case matches(u.name, o.GetName()):
				gained = append(gained, o.id().String())
			}
		}
	}
	if len(gained) > 0 {
		u.obstacle = cmp.Or(u.obstacle, "it would start to match "+slices.Min(gained))
	} else if !matched {
		u.obstacle = cmp.Or(u.obstacle, "the manifests that it matches are not here")
	}
}

var prerelease = regexp.MustCompile(`^v[12](alpha|beta)\d+$`)

// resolve reports whether the version is one that Winch does not serve, of a kind that it has.
func (u *use) resolve() bool {
	if !isFluxGroup(u.kind.Group) || isOpen(u.kind.Version) {
		return false
	}
	var versions []string
	for kind, version := range servedVersions() {
		if kind.Group == u.kind.Group && matches(u.kind.Kind, kind.Kind) && !slices.Contains(versions, version) {
			versions = append(versions, version)
		}
	}
	if len(versions) == 0 || slices.ContainsFunc(versions, func(version string) bool { return matches(u.kind.Version, version) }) {
		return false
	}
	slices.Sort(versions)
	switch u.served = strings.Join(versions, " or "); {
	case len(versions) > 1:
		u.obstacle = "the version depends on the kind"
	case !prerelease.MatchString(u.kind.Version) || kubeversion.CompareKubeAwareVersionStrings(u.kind.Version, u.served) > 0:
		u.obstacle = "it is not an earlier version"
	}
	return true
}

// noteLostFields keeps a manifest from being rewritten if the new version would drop a part of it.
func (u *use) noteLostFields(manifest map[string]any) {
	var lost []string
	for _, fault := range u.in.schemaFaults(manifest) {
		if fault.Reason == crdcheck.UnknownField {
			lost = append(lost, fault.Path)
		}
	}
	if len(lost) > 0 {
		u.obstacle = fmt.Sprintf("%s has no %s", u.served, strings.Join(lost, " or "))
	}
}

// reportUnserved blocks on a manifest, and on a Receiver's resource, which is looked up at just that version.
func (u *use) reportUnserved() {
	level := Deprecated
	if u.role == declares && u.in.holder == nil || u.in.GetKind() == "Receiver" {
		level = Unsupported
	}
	advice := "; in a repository, --rewrite changes it"
	if u.obstacle != "" {
		advice = "; --rewrite leaves it, because " + u.obstacle
	} else if u.in.file != nil {
		advice = "; --rewrite changes it"
	}
	u.in.add(level, u.field, "Winch serves %s, and not %s%s", u.served, u.kind.GroupVersion(), advice)
}

// goesWith reports whether a patch could stop matching if only one of two uses were rewritten.
func (u *use) goesWith(other *use) bool {
	a, b := u.kind, other.kind
	if u.role == refers || other.role == refers || a.Group != b.Group {
		return false
	}
	if u.role == declares && other.role == declares {
		return a == b && u.name == other.name
	}
	if u.role == declares {
		a, b = b, a
	}
	return u.role != other.role && matches(a.Version, b.Version) && matches(a.Kind, b.Kind)
}

// holdTogether spreads each obstacle to the uses that must change with it.
func holdTogether(uses []*use) {
	held := slices.DeleteFunc(slices.Clone(uses), func(u *use) bool { return u.obstacle == "" })
	for i := 0; i < len(held); i++ { // The list grows.
		place := held[i].in.finding("", held[i].field, "")
		for _, u := range uses {
			if u.obstacle == "" && u.goesWith(held[i]) {
				u.obstacle = fmt.Sprintf("it must change together with %s:%d, or a patch could stop matching", place.File, place.Line)
				held = append(held, u)
			}
		}
	}
}
