package provider

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/winchcd/winch/internal/access"
	"github.com/winchcd/winch/internal/events"
)

const (
	linkLabel = "Open in Winch"
	// maxLink leaves room for a message within the smallest limit. Half a link would be of no use.
	maxLink = 1000
)

// leadingKeys are shown first, in this order, and are the last to be cut.
var leadingKeys = []string{SummaryKey, events.RevisionKey, events.OriginRevisionKey, CommitKey, events.SubjectKey, events.AuthorKey}

// fact is one metadata key, as it is shown.
type fact struct{ name, value string }

// content is what a message to people says.
type content struct {
	id, message string
	facts       []fact
	link        string
}

// contentOf returns a notice's text, neither cut nor escaped, and how many of its facts are of leadingKeys.
func contentOf(n *Notice) (whole content, leading int) {
	whole = content{id: oneLine(n.id()), message: cmp.Or(printable(n.Message), printable(n.description()), "no message"), link: dashboardLink(n)}
	add := func(key string) {
		// Several services refuse a whole message over one blank field.
		if name, value := oneLine(key), printable(n.Metadata[key]); name != "" && value != "" {
			whole.facts = append(whole.facts, fact{name, value})
		}
	}
	for _, key := range leadingKeys {
		add(key)
	}
	leading = len(whole.facts)
	for _, key := range slices.Sorted(maps.Keys(n.Metadata)) {
		if !slices.Contains(leadingKeys, key) {
			add(key)
		}
	}
	return whole, leading
}

// factMap returns the facts for a service that takes them as an object.
func (c content) factMap() map[string]string {
	byName := make(map[string]string, len(c.facts))
	for _, f := range c.facts {
		byName[f.name] = f.value
	}
	return byName
}

// plainText returns the message and then a line for each fact.
func (c content) plainText() string {
	lines := []string{c.message}
	for _, f := range c.facts {
		lines = append(lines, f.name+": "+f.value)
	}
	return strings.Join(lines, "\n")
}

// printable makes text valid UTF-8, without control characters or those that reverse the direction of what follows.
func printable(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || r == '\u202d' || r == '\u202e') {
			return -1
		}
		return r
	}, text))
}

func oneLine(text string) string { return strings.Join(strings.Fields(printable(text)), " ") }

// linkEnders could end a link early in some service's markup.
var linkEnders = strings.NewReplacer("(", "%28", ")", "%29", "<", "%3C", ">", "%3E", `"`, "%22", `\`, "%5C", "|", "%7C", " ", "%20")

// dashboardLink returns the notice's link, or nothing if a service might refuse the message over it.
func dashboardLink(n *Notice) string {
	parsed, err := url.Parse(n.Link)
	if err != nil || !access.IsHTTP(parsed) {
		return ""
	}
	if link := linkEnders.Replace(parsed.String()); len(link) <= maxLink {
		return link
	}
	return ""
}

// jsonObject is part of a request that is written once and never read.
type jsonObject = map[string]any

// emojiOf tells the severity where a message has no colour.
func emojiOf(n *Notice) string {
	if n.isError() {
		return "🚨"
	}
	return "💫"
}
