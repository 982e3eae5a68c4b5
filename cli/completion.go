package main

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/winchcd/winch/cli/internal/install"
	"github.com/winchcd/winch/internal/cloud"
)

// completionPatience is how long a press of Tab may wait for the cluster.
const completionPatience = 2 * time.Second

// kindAnnotation holds the kind whose objects a command's arguments name.
const kindAnnotation = "kind"

// flagWords completes the enumerated flags that are not a choiceFlag. A key is a verb and a flag; "*" is any verb.
var flagWords = map[string][]string{
	"* components-extra":          install.Components(),
	"* components":                install.Components(),
	"* profile":                   install.Profiles(),
	"bootstrap ssh-key-algorithm": {"rsa", "ecdsa", "ed25519"},
	"bootstrap ssh-ecdsa-curve":   {"p256", "p384", "p521"},
	"bootstrap visibility":        {"private", "internal", "public"},
	"migrate output":              {"text", "json"},
	"diff output":                 {"text", "markdown"},
	"test severity":               {"info", "error"},
	"push output":                 {"json", "yaml"},
	"push provider":               cloudWords, "pull provider": cloudWords, "tag provider": cloudWords, "list provider": cloudWords,
}

var cloudWords = []string{cloud.Generic, cloud.AWS, cloud.Azure, cloud.GCP}

func (a *app) completionCommand() *cobra.Command {
	parent := group("completion", "Print the script that completes commands, flags and live names in a shell",
		"  winch completion bash > ~/.local/share/bash-completion/completions/winch\n  winch completion zsh > ~/.zfunc/_winch")
	shell := func(name, file string, write func(root *cobra.Command) error) {
		parent.AddCommand(&cobra.Command{
			Use: name, Short: "Print the completion script for " + name, Args: cobra.NoArgs,
			Example: "  winch completion " + name + " > " + file,
			RunE:    func(cmd *cobra.Command, _ []string) error { return write(cmd.Root()) },
		})
	}
	shell("bash", "~/.local/share/bash-completion/completions/winch", func(root *cobra.Command) error { return root.GenBashCompletionV2(a.stdout, true) })
	shell("zsh", "~/.zfunc/_winch", func(root *cobra.Command) error { return root.GenZshCompletion(a.stdout) })
	shell("fish", "~/.config/fish/completions/winch.fish", func(root *cobra.Command) error { return root.GenFishCompletion(a.stdout, true) })
	shell("powershell", "winch.ps1", func(root *cobra.Command) error { return root.GenPowerShellCompletionWithDesc(a.stdout) })
	return parent
}

// addCompletion completes what a command does not complete itself.
func (a *app) addCompletion(cmd *cobra.Command) {
	verb := verbOf(cmd)
	for key, words := range flagWords {
		if owner, flag, _ := strings.Cut(key, " "); owner == "*" || owner == verb {
			completeFlag(cmd, flag, completeWords(words...))
		}
	}
	completeFlag(cmd, "destination-context", a.completeKubeconfig("context"))
	if cmd.ValidArgsFunction != nil || cmd.ValidArgs != nil {
		return
	}
	k := kindNamed(cmd.Annotations[kindAnnotation])
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		switch {
		// What create takes is a new name.
		case verb == "create", cmd.HasSubCommands(), cmd.ValidateArgs(append(slices.Clone(args), "name")) != nil:
			return nil, cobra.ShellCompDirectiveNoFileComp
		case k != nil:
			return a.completeNames(k)(cmd, args, prefix)
		}
		return nil, cobra.ShellCompDirectiveDefault
	}
}

// verbOf returns the first word after "winch".
func verbOf(cmd *cobra.Command) string {
	for cmd.HasParent() && cmd.Parent().HasParent() {
		cmd = cmd.Parent()
	}
	return cmd.Name()
}

// completeFlag does nothing if the command lacks the flag, or completes it already.
func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = cmd.RegisterFlagCompletionFunc(name, complete) // Those two are its only errors.
}

func completeWords(words ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		return startingWith(prefix, words), cobra.ShellCompDirectiveNoFileComp
	}
}

func startingWith(prefix string, words []string) []string {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool { return !strings.HasPrefix(word, prefix) })
}

// completeNames offers the objects of a kind in the namespace that -n names, less those that are given already.
func (a *app) completeNames(k *kind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		at := a.ref(k, prefix)
		found := a.liveNames(cmd.Context(), k.resource, at.namespace)
		for i, name := range found {
			found[i] = strings.TrimSuffix(prefix, at.name) + name
		}
		found = slices.DeleteFunc(found, func(name string) bool { return slices.Contains(args, name) })
		return startingWith(prefix, found), cobra.ShellCompDirectiveNoFileComp
	}
}

// completeKindAndName completes KIND/NAME.
func (a *app) completeKindAndName(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	spelt, name, named := strings.Cut(prefix, "/")
	var offers []string
	if k := kindSpelt(spelt); named && k != nil {
		for _, found := range startingWith(name, a.liveNames(cmd.Context(), k.resource, a.namespaceOf(k))) {
			offers = append(offers, spelt+"/"+found)
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
	for _, k := range kinds {
		offers = append(offers, k.name+"/")
	}
	return startingWith(prefix, offers), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

func (a *app) completeNamespaces(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return startingWith(prefix, a.liveNames(cmd.Context(), corev1.SchemeGroupVersion.WithResource("namespaces"), "")), cobra.ShellCompDirectiveNoFileComp
}

// completeKubeconfig offers the names of the kubeconfig's contexts, clusters or users.
func (a *app) completeKubeconfig(flag string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		config, _ := a.kube.ToRawKubeConfigLoader().RawConfig() // A broken file offers nothing.
		found := map[string][]string{
			"context": slices.Sorted(maps.Keys(config.Contexts)),
			"cluster": slices.Sorted(maps.Keys(config.Clusters)),
			"user":    slices.Sorted(maps.Keys(config.AuthInfos)),
		}
		return startingWith(prefix, found[flag]), cobra.ShellCompDirectiveNoFileComp
	}
}

// liveNames returns nothing on any failure: a shell has no place for an error.
func (a *app) liveNames(ctx context.Context, resource schema.GroupVersionResource, namespace string) []string {
	config, err := a.restConfig()
	if err != nil {
		return nil
	}
	config.WarningHandler = rest.NoWarnings{}
	if config.ExecProvider != nil {
		config.ExecProvider.StdinUnavailable = true
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, completionPatience)
	defer cancel()
	// A credential plugin does not heed the context.
	answer := make(chan []string, 1)
	go func() {
		var found []string
		if list, err := client.Resource(resource).Namespace(namespace).List(ctx, metav1.ListOptions{}); err == nil {
			for _, item := range list.Items {
				found = append(found, item.Name)
			}
		}
		answer <- found
	}()
	select {
	case found := <-answer:
		return found
	case <-ctx.Done():
		return nil
	}
}
