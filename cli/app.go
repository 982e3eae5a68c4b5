package main

import (
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) appCommand() *cobra.Command {
	parent := group("app", "List, compare and sync Applications, as the argocd command spells it", `  winch app list -A
  winch app get my-app --refresh
  winch app diff my-app --local ./k8s/overlays/production
  winch app sync my-app --prune
  winch app wait my-app --health`, "apps", "application", "applications")
	for _, cmd := range []*cobra.Command{a.appGetCommand(), a.appWaitCommand(), a.confirmDeletionCommand()} {
		cmd.Annotations = map[string]string{kindAnnotation: applicationKind.name}
		parent.AddCommand(cmd)
	}
	diff := asAppCommand(a.diffCommand())
	completeFlag(diff, "output", completeWords(flagWords["diff output"]...))
	parent.AddCommand(a.appListCommand(), diff, asAppCommand(a.syncCommand()), asAppCommand(a.historyCommand()), asAppCommand(a.rollbackCommand()))
	return parent
}

// asAppCommand turns a verb's "VERB application" into "app VERB", so that the two cannot differ.
func asAppCommand(verb *cobra.Command) *cobra.Command {
	cmd, _, _ := verb.Find([]string{applicationKind.command})
	verb.RemoveCommand(cmd)
	cmd.Use, cmd.Aliases = verb.Name()+strings.TrimPrefix(cmd.Use, applicationKind.command), nil
	cmd.Example = strings.ReplaceAll(cmd.Example, verb.Name()+" "+applicationKind.command, "app "+verb.Name())
	return cmd
}
