package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/winchcd/winch/cli/internal/plain"
)

func printTable(out io.Writer, rows [][]string) error {
	for _, cells := range rows {
		for i, cell := range cells {
			cells[i] = shortenDigests(cell)
		}
	}
	return printWholeTable(out, rows)
}

func printWholeTable(out io.Writer, rows [][]string) error {
	return (&growingTable{out: out}).print(rows...)
}

// namespacedRow leaves out the first cell, unless the table is withNamespace.
func namespacedRow(withNamespace bool, cells ...string) []string {
	if withNamespace {
		return cells
	}
	return cells[1:]
}

// growingTable takes its rows as they come. Its columns widen, and never narrow.
type growingTable struct {
	out io.Writer
	// header goes before the first row.
	header []string
	widths []int
}

func (t *growingTable) print(rows ...[]string) error {
	if len(rows) > 0 && t.header != nil {
		rows, t.header = append([][]string{t.header}, rows...), nil
	}
	for _, cells := range rows {
		for i, cell := range cells {
			// A dash keeps the columns countable for awk.
			cells[i] = cmp.Or(plain.Line(cell), "-")
			if i == len(t.widths) {
				t.widths = append(t.widths, 0)
			}
			t.widths[i] = max(t.widths[i], utf8.RuneCountInString(cells[i]))
		}
	}
	for _, cells := range rows {
		var line strings.Builder
		for i, cell := range cells {
			fmt.Fprintf(&line, "%-*s   ", t.widths[i], cell)
		}
		if _, err := fmt.Fprintln(t.out, strings.TrimRight(line.String(), " ")); err != nil {
			return err
		}
	}
	return nil
}
