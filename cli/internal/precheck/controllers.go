package precheck

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/winchcd/winch/cli/internal/install"
)

const (
	sourceController    = "source-controller"
	kustomizeController = "kustomize-controller"
	helmController      = "helm-controller"
	imageController     = "image-automation-controller"
)

// programs names all of Flux's controllers.
func programs() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(commandLines)), maps.Keys(install.Successors))
}

// controller is one of Flux's Deployments, or a patch to it.
type controller struct {
	*object
	// name is the program's, which a shard shares with the main Deployment.
	name string
	args []argument
	// variables and volumes give the field of each, by its name.
	variables, volumes map[string]string
}

var imageVersion = regexp.MustCompile(`[:@].*`)

// controllerOf returns nil for any other object.
func controllerOf(o *object) *controller {
	if o.GroupVersionKind().GroupKind() != (schema.GroupKind{Group: "apps", Kind: "Deployment"}) {
		return nil
	}
	_, container := managerOf(o)
	name := o.GetName()
	image := imageVersion.ReplaceAllString(path.Base(textAt(container, "image")), "")
	for _, program := range programs() {
		if strings.HasSuffix(image, program) && strings.HasPrefix(name, program+"-") {
			name = program
		}
	}
	// Other projects have controllers of these names. A patch may name no container.
	if !slices.Contains(programs(), name) || container == nil && listAt(o.Object, "spec", "template", "spec", "containers") != nil {
		return nil
	}
	return readController(o, name)
}

const podSpec = "spec.template.spec"

func managerOf(o *object) (field string, container map[string]any) {
	for i, item := range listAt(o.Object, "spec", "template", "spec", "containers") {
		if container := asMap(item); container["name"] == "manager" {
			return indexed(podSpec+".containers", i), container
		}
	}
	return "", nil
}

func readController(o *object, name string) *controller {
	field, container := managerOf(o)
	c := &controller{object: o, name: name, variables: map[string]string{}, volumes: map[string]string{}}
	var words []word
	for i, item := range listAt(container, "args") {
		text, _ := item.(string)
		words = append(words, word{indexed(field+".args", i), text})
	}
	c.args = parseArguments(words)
	for i, item := range listAt(container, "env") {
		c.variables[textAt(asMap(item), "name")] = indexed(field+".env", i)
	}
	for i, item := range listAt(o.Object, "spec", "template", "spec", "volumes") {
		c.volumes[textAt(asMap(item), "name")] = indexed(podSpec+".volumes", i)
	}
	return c
}

func (in *inspection) checkController(c *controller) {
	if install.Successors[c.name] != "" {
		in.checkRetired(c)
		return
	}
	checkArguments(c)
	if c.GetName() != c.name && c.holder == nil && strings.HasPrefix(c.GetName(), c.name) {
		c.add(Differs, "metadata.name", "this is a shard: a takeover replaces it only if it is built from the same file as the other controllers")
	}
	if field := c.variables["VAULT_TOKEN"]; field != "" && c.name == kustomizeController && c.value("sops-vault-address") == "" {
		c.add(Differs, field, "the controller's Vault token goes only to a --sops-vault-address: add that flag with the takeover, or put sops.vault-token in each decryption Secret")
	}
	for i, volume := range listAt(c.Object, "spec", "template", "spec", "volumes") {
		if c.name == sourceController && asMap(volume)["persistentVolumeClaim"] != nil {
			c.add(Differs, indexed(podSpec+".volumes", i), "Winch's Deployment rolls over, and two pods cannot share storage: patch its strategy to Recreate")
		}
	}
	if c.name == kustomizeController {
		checkFluxVersion(c)
	}
}

func checkFluxVersion(c *controller) {
	const label = "app.kubernetes.io/version"
	given := c.GetLabels()[label]
	if found, err := version.ParseSemantic(given); err == nil && found.Major() == 2 && found.Minor() < 9 && c.GetLabels()["app.kubernetes.io/part-of"] == "flux" {
		c.add(Differs, "metadata.labels."+label, "this is Flux %s, and Winch has the defaults of 2.9: an undefined variable fails a build, and Helm applies server-side; "+
			"the feature gates StrictPostBuildSubstitutions=false and UseHelm3Defaults=true undo that", given)
	}
}

// stock names the flags, variables and volumes that Flux's own manifests give the controllers that Winch lacks.
var stock = strings.Fields(`events-addr watch-all-namespaces log-level log-encoding enable-leader-election storage-path storage-adv-addr
	RUNTIME_NAMESPACE GOMEMLIMIT GOMAXPROCS data temp tmp`)

// checkRetired reports the settings that would be lost with a Deployment.
func (in *inspection) checkRetired(c *controller) {
	successor := &controller{name: install.Successors[c.name]}
	if at := slices.IndexFunc(in.controllers, func(other *controller) bool { return other.name == successor.name && other.file == c.file }); at >= 0 {
		successor = in.controllers[at]
	}
	lost := func(field, what, name string, shared bool) {
		if !shared && !slices.Contains(stock, name) {
			c.add(Differs, field, "%s does the work of %s, and lacks %s%s: give it that", successor.name, c.name, what, name)
		}
	}
	for _, a := range c.args {
		lost(a.field, "this --", a.name, slices.ContainsFunc(successor.args, func(other argument) bool { return other.name == a.name && other.value == a.value }))
	}
	for name, field := range c.variables {
		lost(field, "the variable ", name, successor.variables[name] != "")
	}
	for name, field := range c.volumes {
		lost(field, "the volume ", name, successor.volumes[name] != "")
	}
}

// checkCloudRole looks at a ServiceAccount.
func (in *inspection) checkCloudRole(o *object) {
	successor := install.Successors[o.GetName()]
	for _, key := range install.CloudRoleAnnotations {
		role := o.text("metadata", "annotations", key)
		if successor != "" && role != "" && !slices.ContainsFunc(in.find(o.GetKind(), o.GetNamespace(), successor), func(other *object) bool {
			return other.text("metadata", "annotations", key) == role
		}) {
			o.add(Differs, "metadata.annotations."+key, "%s does this controller's work, and needs this cloud role, and the role's trust", successor)
		}
	}
}
