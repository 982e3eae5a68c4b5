// Package texttest saves text as editors and Windows do.
package texttest

import (
	"encoding/binary"
	"strings"
	"unicode/utf16"
)

// Encodings holds, by name, the ways to save a text whose lines end in LF.
var Encodings = map[string]func(string) string{
	"CRLF":          crlf,
	"CR":            func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	"BOM":           func(s string) string { return "\uFEFF" + s },
	"BOM and CRLF":  func(s string) string { return "\uFEFF" + crlf(s) },
	"UTF-16 LE":     PowerShell,
	"UTF-16 BE":     func(s string) string { return asUTF16(binary.BigEndian, "\uFEFF"+s) },
	"UTF-16 no BOM": func(s string) string { return asUTF16(binary.LittleEndian, s) },
}

// PowerShell saves text as its > does: as UTF-16 LE, with a byte order mark and CRLF.
func PowerShell(text string) string { return asUTF16(binary.LittleEndian, "\uFEFF"+crlf(text)) }

// AmidEmptyDocuments puts some before and after a YAML file's own.
func AmidEmptyDocuments(text string) string {
	return "---\n# note\n---\n\n---\n" + text + "---\n---\n# end"
}

// YAML returns a YAML file in each of Encodings, and amid empty documents.
func YAML(clean string) map[string]string {
	saved := map[string]string{"empty documents": AmidEmptyDocuments(clean), "empty documents in UTF-16": PowerShell(AmidEmptyDocuments(clean))}
	for name, save := range Encodings {
		saved[name] = save(clean)
	}
	return saved
}

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func asUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}
