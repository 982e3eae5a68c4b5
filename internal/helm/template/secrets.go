package template

import (
	"encoding/base64"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/winchcd/winch/internal/redact"
)

// Sensitive returns the leaves of values as a template would print them. Booleans and whole numbers
// below 100 are left out: they can be guessed, and masking them would garble every version and line number.
func Sensitive(values any) []string {
	var found []string
	switch value := values.(type) {
	case map[string]any:
		for _, item := range value {
			found = append(found, Sensitive(item)...)
		}
	case []any:
		for _, item := range value {
			found = append(found, Sensitive(item)...)
		}
	case string:
		found = append(found, value)
	case int64:
		if value <= -100 || value >= 100 {
			found = append(Sensitive(float64(value)), strconv.FormatInt(value, 10))
		}
	case float64:
		if math.Abs(value) >= 100 || value != math.Trunc(value) {
			found = append(found, fmt.Sprint(value), strconv.FormatFloat(value, 'f', -1, 64))
		}
	}
	return found
}

func noteSecrets(objects []*object, secrets *redact.Values) {
	for _, o := range objects {
		if o.kind() == "Secret" {
			secrets.AddSecret(o.fields)
		}
	}
}

const (
	// Shorter runs, and shorter results of decoding, are shared with ordinary words by chance.
	minRun     = 12
	minDecoded = 4
)

var (
	quotations = []*regexp.Regexp{
		regexp.MustCompile(`"((?:\\.|[^"\\])+)"`), regexp.MustCompile(`'([^']+)'`),
		regexp.MustCompile("`([^`]+)`"), regexp.MustCompile(`<([^<>]+)>`),
		regexp.MustCompile(`(?:evaluate field |interface \{\}\.)(\w+)`),
	}
	// yamlQuotation matches the YAML parsers' complaints that go on to quote their input.
	yamlQuotation = regexp.MustCompile("(?s)(unknown anchor|anchor|invalid map key|cannot decode|cannot unmarshal|unsupported map key|unsupported value)[: ].*")
)

// withoutPieces masks secret values, and what a template or a parser may have made of them:
// decoded, folded, cut short, in another case, or a quotation of the word at which parsing stopped.
func withoutPieces(message string, secrets *redact.Values) string {
	values := secrets.Reveal()
	for _, value := range values {
		if plain, err := base64.StdEncoding.DecodeString(value); err == nil && len(plain) >= minDecoded && utf8.Valid(plain) {
			values = append(values, string(plain))
		}
	}
	all := redact.New(values...)
	for _, value := range values {
		all.Add(strings.ToUpper(value), oneLine(value))
	}
	message = withoutRuns(all.Text(oneLine(all.Text(message))), values)
	for _, quotation := range quotations {
		message = quotation.ReplaceAllStringFunc(message, func(quoted string) string {
			inner := quotation.FindStringSubmatchIndex(quoted)[2:]
			piece := quoted[inner[0]:inner[1]]
			if plain, err := strconv.Unquote(quoted); err == nil {
				piece = plain
			}
			// Go's templates cut a long word short.
			piece = strings.TrimSuffix(piece, "...")
			if len(piece) > 1 && slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, piece) }) {
				return quoted[:inner[0]] + redact.Mask + quoted[inner[1]:]
			}
			return quoted
		})
	}
	return message
}

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

// withoutRuns masks each long run of bytes that a message shares with a value.
func withoutRuns(message string, values []string) string {
	inMessage := map[string]bool{}
	for i := 0; i+minRun <= len(message); i++ {
		inMessage[message[i:i+minRun]] = true
	}
	runs := redact.New()
	for _, value := range values {
		for i := 0; i+minRun <= len(value); i++ {
			if inMessage[value[i:i+minRun]] {
				runs.Add(value[i : i+minRun])
			}
		}
	}
	return runs.Text(message)
}

// DescribeYAMLError returns a YAML parser's complaint without any of the text that it was parsing.
func DescribeYAMLError(err error) string {
	message := yamlQuotation.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "$1")
	if strings.HasSuffix(message, "unknown anchor") {
		message += " (quote a value that starts with *)"
	}
	return message
}
