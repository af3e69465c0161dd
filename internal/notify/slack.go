package notify

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/controlplane/internal/api"
)

// maxSlackLine leaves room for markup within the 3000 characters of a section.
const maxSlackLine = 2900

// slackMessage is the body of a call to an incoming webhook.
type slackMessage struct {
	Text        string       `json:"text"` // For push notifications, and for chat servers that know no blocks.
	Blocks      []slackBlock `json:"blocks"`
	UnfurlLinks bool         `json:"unfurl_links"`
	UnfurlMedia bool         `json:"unfurl_media"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Verbatim bool   `json:"verbatim"` // Slack then makes no link or mention of plain text.
}

func toSlack(n api.Notification) slackMessage {
	lines := []string{"*" + slackPlain(n.Title) + "*"}
	for _, line := range bodyLines(n) {
		lines = append(lines, slackPlain(line))
	}
	lines = append(lines, "<"+slackEscaper.Replace(n.Link)+"|Open in the dashboard>")

	var sections []string
	for _, line := range lines {
		last := len(sections) - 1
		if last >= 0 && utf8.RuneCountInString(sections[last]+line) < maxSlackLine {
			sections[last] += "\n" + line
		} else {
			sections = append(sections, line)
		}
	}

	m := slackMessage{Text: strings.Join(lines, "\n")}
	for _, section := range sections {
		m.Blocks = append(m.Blocks, slackBlock{Type: "section", Text: slackText{Type: "mrkdwn", Text: section, Verbatim: true}})
	}
	return m
}

// bodyLines says all of a notification but its title and its link.
func bodyLines(n api.Notification) []string {
	// A message can arrive long after its event, so it has its own time.
	origin := "As of " + n.Timestamp.Format("2006-01-02 15:04:05 MST") + "."
	if n.Actor != "" {
		origin = "Started by " + n.Actor + ". " + origin
	}
	lines := []string{origin, labelled("Reason", n.Reason)}
	if n.FirstMissing != "" {
		lines = append(lines, labelled("First gap", string(n.FirstMissing)+". "+n.Hint))
	}
	lines = append(lines, n.Details...)
	if n.DroppedBefore > 0 {
		lines = append(lines, fmt.Sprintf("Earlier messages that could not be delivered here, and were dropped: %d.", n.DroppedBefore))
	}
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}

var (
	slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

	// linkStart matches what could begin a mention, a channel, a URL, a host name or a Markdown link, with the character that follows.
	// Slack honours verbatim only in blocks, and other chat servers not at all.
	linkStart = regexp.MustCompile(`([@#])([\pL\pN_])|(:)(/)|(\.)(\pL)|(\])(\()`)
)

// wordJoiner has no width, and allows no line break.
const wordJoiner = "\u2060"

// slackPlain returns text as one line that mentions nobody and links to nothing.
func slackPlain(text string) string {
	text = strings.Map(func(char rune) rune {
		if unicode.IsControl(char) || unicode.In(char, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			return ' '
		}
		return char
	}, text)

	for limit := maxTextLength; ; limit /= 2 {
		plain := linkStart.ReplaceAllString(shorten(text, limit), "${1}${3}${5}${7}"+wordJoiner+"${2}${4}${6}${8}")
		plain = slackEscaper.Replace(plain)
		if utf8.RuneCountInString(plain) <= maxSlackLine {
			return plain
		}
	}
}
