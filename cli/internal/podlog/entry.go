// Package podlog reads the logs of the controllers' pods.
package podlog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/winchcd/winch/cli/internal/plain"
)

// Entry is one line of a log.
type Entry struct {
	Time time.Time
	Pod  string
	// Level is empty for a line that is not one of the logger's, such as a panic's. Message then holds all of it.
	Level   string
	Message string
	// Kind, Namespace and Name are the object that the line is about, as far as it says. Kind may be in lower case.
	Kind, Namespace, Name string

	failure, stack string
	details        []string
}

// Parse reads a line as the container wrote it.
func Parse(line string) Entry {
	var values map[string]json.RawMessage
	if json.Unmarshal([]byte(line), &values) != nil || values["level"] == nil || values["msg"] == nil {
		return Entry{Message: line}
	}
	take := func(key string) string {
		defer delete(values, key)
		return textOf(values[key])
	}
	e := Entry{Level: strings.ToLower(take("level")), Message: take("msg"), failure: take("error"), stack: cmp.Or(take("stack"), take("stacktrace"))}
	if values["name"] != nil && values["namespace"] != nil {
		// A reconciler is named after its kind.
		e.Kind, e.Namespace, e.Name = cmp.Or(take("kind"), take("controllerKind"), take("controller")), take("namespace"), take("name")
		delete(values, "object")
	} else {
		e.Namespace = textOf(values["namespace"])
	}
	// The dashboard's logger has another name for the time, and capitals in its levels.
	if values["ts"] == nil {
		delete(values, "time")
	}
	delete(values, "ts")
	delete(values, "reconcileID")
	for _, key := range slices.Sorted(maps.Keys(values)) {
		value := textOf(values[key])
		if values[key][0] == '"' && strings.ContainsAny(value, " \t\n\"") {
			value = strconv.Quote(value)
		}
		if value != "" && value != "[]" {
			e.details = append(e.details, key+"="+value)
		}
	}
	return e
}

func textOf(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(bytes.TrimSpace(value))
}

// String is safe to print. Only a stack takes more than one line.
func (e Entry) String() string {
	about := e.Pod
	if e.Name != "" {
		about = strings.TrimPrefix(e.Kind+"/", "/") + e.Name + "." + e.Namespace
	}
	message := e.Message
	if e.failure != "" {
		message += ": " + e.failure
	}
	words := append([]string{e.Time.UTC().Format("2006-01-02T15:04:05.000Z"), cmp.Or(e.Level, "-"), about, "-", message}, e.details...)
	return plain.Lines(plain.Line(strings.Join(words, " ")) + "\n" + e.stack)
}
