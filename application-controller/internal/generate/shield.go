package generate

import (
	"fmt"
	"slices"
	"strings"
	"text/template"
	syntax "text/template/parse"
)

// shieldedBrace stands for a { that came from a parameter, until the last pass is over. Unicode keeps it for such uses.
const shieldedBrace = "\uFDD0"

const shieldFunction = "shield"

// shield changes a template so that nothing it prints of its parameters can open an action in a later pass.
func shield(parsed *template.Template) {
	parsed.Funcs(template.FuncMap{shieldFunction: func(value any) string {
		if value == nil {
			return "<no value>"
		}
		return strings.ReplaceAll(fmt.Sprint(value), "{", shieldedBrace)
	}})
	for _, defined := range parsed.Templates() {
		shieldActions(defined.Root)
	}
}

func unshield(text string) string { return strings.ReplaceAll(text, shieldedBrace, "{") }

func shieldActions(lists ...*syntax.ListNode) {
	for _, list := range lists {
		if list == nil {
			continue
		}
		for _, node := range list.Nodes {
			switch n := node.(type) {
			case *syntax.IfNode:
				shieldActions(n.List, n.ElseList)
			case *syntax.RangeNode:
				shieldActions(n.List, n.ElseList)
			case *syntax.WithNode:
				shieldActions(n.List, n.ElseList)
			case *syntax.ActionNode:
				if len(n.Pipe.Decl) == 0 && slices.ContainsFunc(n.Pipe.Cmds, mayReadParameters) {
					call := syntax.NewIdentifier(shieldFunction).SetPos(n.Pos)
					n.Pipe.Cmds = append(n.Pipe.Cmds, &syntax.CommandNode{NodeType: syntax.NodeCommand, Pos: n.Pos, Args: []syntax.Node{call}})
				}
			}
		}
	}
}

func mayReadParameters(command *syntax.CommandNode) bool {
	return slices.ContainsFunc(command.Args, func(argument syntax.Node) bool {
		return argument.Type() != syntax.NodeString && argument.Type() != syntax.NodeIdentifier
	})
}
