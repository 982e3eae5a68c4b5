package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/winchcd/winch/apis/meta"
	"github.com/winchcd/winch/cli/internal/plain"
)

// fieldManager must not start with "kubectl": kustomize-controller takes over
// the fields of such managers, and would undo a suspend.
const fieldManager = "winch"

// app holds the global flags and the output streams.
type app struct {
	kube           *genericclioptions.ConfigFlags
	namespace      string
	namespaceFlag  *pflag.Flag
	timeout        time.Duration
	stdin          io.Reader
	stdout, stderr io.Writer
}

func newRootCommand(stdin io.Reader, stdout, stderr io.Writer) *cobra.Command {
	a := &app{kube: genericclioptions.NewConfigFlags(true), stdin: stdin, stdout: stdout, stderr: stderr}
	root := &cobra.Command{
		Use:   "winch",
		Short: "Keep Kubernetes clusters equal to what Git says",
		Example: `  winch install --registry registry.example.com/winch
  winch get all -A
  winch reconcile kustomization my-app --with-source`,
		Version:           version,
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: a.validate,
	}
	root.SetOut(stdout)
	root.SetErr(stderr)

	// The context's namespace is not the default here, as with the flux command.
	a.kube.Namespace = nil
	flags := root.PersistentFlags()
	kubeFlags := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	a.kube.AddFlags(kubeFlags)
	// In Flux, -s means --silent.
	kubeFlags.Lookup("server").Shorthand = ""
	flags.AddFlagSet(kubeFlags)
	flags.StringVarP(&a.namespace, "namespace", "n", meta.DefaultNamespace, "Namespace of the objects, or to install in. For Argo CD's kinds, the default is argocd")
	a.namespaceFlag = flags.Lookup("namespace")
	flags.DurationVar(&a.timeout, "timeout", 5*time.Minute, "How long the command may take")

	addSection(root, "Set up", a.bootstrapCommand(), a.installCommand(), a.migrateCommand(), a.clusterCommand(), a.checkCommand(), a.uninstallCommand(), a.versionCommand(), a.completionCommand())
	addSection(root, "Look", a.getCommand(), a.treeCommand(), a.traceCommand(), a.whyCommand(), a.eventsCommand(), a.logsCommand(), a.historyCommand(), a.uiCommand())
	addSection(root, "Preview", a.diffCommand(), a.buildCommand(), a.validateCommand())
	addSection(root, "Steer", a.reconcileCommand(), a.syncCommand(), a.rollbackCommand(), a.suspendCommand(), a.resumeCommand(), a.waitCommand(), a.testCommand())
	addSection(root, "Argo CD's kinds", a.appCommand())
	addSection(root, "Write objects", a.createCommand(), a.exportCommand(), a.deleteCommand())
	addSection(root, "OCI artifacts", a.pushCommand(), a.pullCommand(), a.tagCommand(), a.listCommand())

	completeFlag(root, "namespace", a.completeNamespaces)
	for _, flag := range []string{"context", "cluster", "user"} {
		completeFlag(root, flag, a.completeKubeconfig(flag))
	}
	walkCommands(root, func(cmd *cobra.Command) {
		a.addCompletion(cmd)
		if cmd.RunE != nil {
			cmd.RunE = a.advised(cmd.RunE)
		}
	})
	return root
}

func walkCommands(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, child := range cmd.Commands() {
		walkCommands(child, visit)
	}
}

// addSection lists commands under a heading in the help.
func addSection(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

func (a *app) validate(cmd *cobra.Command, args []string) error {
	k := kindNamed(cmd.Annotations[kindAnnotation])
	a.namespace = a.namespaceOf(k)
	if problems := validation.IsDNS1123Label(a.namespace); len(problems) > 0 {
		return fmt.Errorf("--namespace %q is not a namespace's name: %s", a.namespace, problems[0])
	}
	if a.timeout <= 0 {
		return fmt.Errorf("--timeout must be positive, not %s", a.timeout)
	}
	return a.checkArgoNames(k, args...)
}

// timed makes a command's body end at --timeout.
func (a *app) timed(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		ctx, cancel := a.withTimeout(cmd.Context())
		defer cancel()
		err := body(ctx, args)
		if cause := context.Cause(ctx); err != nil && holdsError[timeoutError](cause) && !holdsError[timeoutError](err) {
			return fmt.Errorf("%w: %w", cause, err)
		}
		return err
	}
}

// timedUnless is timed, but while *endless is true, only a --timeout that the user gave counts.
func (a *app) timedUnless(endless *bool, body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if *endless && !cmd.Flags().Changed("timeout") {
			return body(cmd.Context(), args)
		}
		return a.timed(body)(cmd, args)
	}
}

func (a *app) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, a.timeout, timeoutError(a.timeout))
}

func (a *app) restConfig() (*rest.Config, error) {
	// Without this check, client-go would try localhost:8080.
	if raw, err := a.kube.ToRawKubeConfigLoader().RawConfig(); err == nil && len(raw.Clusters) == 0 && *a.kube.APIServer == "" {
		if _, err := rest.InClusterConfig(); err != nil {
			return nil, errors.New("found no kubeconfig: pass --kubeconfig, or set " + clientcmd.RecommendedConfigPathEnvVar)
		}
	}
	config, err := a.kube.ToRESTConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	config.QPS, config.Burst = 50, 100
	config.UserAgent = "winch/" + version
	config.WarningHandler = a
	return config, nil
}

func (a *app) client() (dynamic.Interface, error) {
	config, err := a.restConfig()
	if err != nil {
		return nil, err
	}
	return dynamic.NewForConfig(config)
}

func (a *app) typedClient() (kubernetes.Interface, error) {
	config, err := a.restConfig()
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}

func (a *app) warnOf(err error) { a.progress("warning: %v", err) }

// HandleWarningHeader prints a warning from the API server.
func (a *app) HandleWarningHeader(_ int, _, text string) { a.progress("warning: %s", text) }

// progress prints one line to stderr.
func (a *app) progress(format string, args ...any) {
	fmt.Fprintln(a.stderr, plain.Line(fmt.Sprintf(format, args...)))
}

// group returns a command that only holds others. Left to itself, cobra would
// answer a misspelt kind with the help text and exit code 0.
func group(use, short, example string, aliases ...string) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Example: example, Aliases: aliases,
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		RunE: func(cmd *cobra.Command, args []string) error {
			var names []string
			for _, child := range cmd.Commands() {
				names = append(names, child.Name())
			}
			choices := strings.Join(names, ", ")
			if len(args) > 0 {
				return usagef("%q does not know %q: use one of %s\n%s", cmd.CommandPath(), args[0], choices, suggestion(cmd, args[0]))
			}
			return usagef("%q needs one of %s", cmd.CommandPath(), choices)
		},
	}
}
