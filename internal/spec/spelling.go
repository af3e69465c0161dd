package spec

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode"
)

// A backend may read more into a path than Envoy does. These expressions, all for any letter case, describe what it may read.
const (
	anySlash    = `(?:/|\\|%2F|%5C)`
	anyDot      = `(?:\.|%2E)`
	parameters  = `(?:(?:;|%3B)[^/]*)` // As in /a;jsessionid=1/b, which a servlet container reads as /a/b.
	looseSlash  = `(?:` + parameters + `?` + anySlash + `)+`
	looseEnd    = `(?:` + parameters + `|` + anySlash + `)*`
	anyEscape   = `%[0-9A-F][0-9A-F]`
	anyQuery    = `(?:\?.*)?`
	anyCaseFlag = `(?i)`
	// restOfPath is all that can follow a whole segment.
	restOfPath = `(?:(?:` + anySlash + `|;|%3B).*)?`
)

// hiddenDotSegment matches a path with a segment "." or ".." that Envoy has not resolved, such as /x/..%2Fadmin or /x/..;/admin.
const hiddenDotSegment = anyCaseFlag + `.*` + anySlash + anyDot + anyDot + `?` + restOfPath

// unclearSegments matches a path, with any query, that a backend may cut into other segments than Envoy does.
const unclearSegments = anyCaseFlag + `[^?]*(?://|\\|;|%2F|%5C|%3B).*`

// looseSpelling returns an expression for each path that a backend may read as one of the match's paths: in another letter case,
// with escapes, with repeated, escaped or backward slashes, with parameters in a segment, or with a slash more or less at the end.
// It leaves out the paths with a [hiddenDotSegment].
func looseSpelling(m Match) string {
	if m.Regex == "" {
		loose := anyCaseFlag + looseText(strings.TrimRight(m.Path+m.Prefix, "/"))
		if m.Prefix != "" {
			return loose + restOfPath
		}
		return loose + looseEnd
	}

	parsed, err := syntax.Parse(m.Regex, syntax.Perl|syntax.FoldCase)
	if err != nil {
		return m.Regex // Validation reports it.
	}
	return anyCaseFlag + looseRegex(parsed) + looseEnd
}

// looseRegex widens each part of an expression that matches a character. It drops assertions such as ^ and \b.
func looseRegex(re *syntax.Regexp) string {
	parts := make([]string, len(re.Sub))
	for i, sub := range re.Sub {
		parts[i] = "(?:" + looseRegex(sub) + ")"
	}

	switch re.Op {
	case syntax.OpLiteral:
		if text, endsInSlash := strings.CutSuffix(string(re.Rune), "/"); endsInSlash {
			return looseText(text) + "(?:" + looseSlash + "|" + parameters + "?" + anyQuery + "$)"
		}
		return looseText(string(re.Rune))
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return looseClass(re.String())
	case syntax.OpConcat, syntax.OpCapture:
		return strings.Join(parts, "")
	case syntax.OpAlternate:
		return strings.Join(parts, "|")
	case syntax.OpStar:
		return parts[0] + "*"
	case syntax.OpPlus:
		return parts[0] + "+"
	case syntax.OpQuest:
		return parts[0] + "?"
	case syntax.OpRepeat:
		if re.Max < 0 {
			return fmt.Sprintf("%s{%d,}", parts[0], re.Min)
		}
		return fmt.Sprintf("%s{%d,%d}", parts[0], re.Min, re.Max)
	case syntax.OpNoMatch:
		return re.String()
	default:
		return ""
	}
}

// looseClass widens an expression for one character by the escapes of the characters that it matches.
func looseClass(class string) string {
	compiled := regexp.MustCompile(class)
	if compiled.MatchString("/") {
		return class + "|" + anyEscape + "|" + looseSlash
	}

	choices := []string{class}
	for char := byte(' '); char <= '~'; char++ {
		if !unreserved.Match([]byte{char}) && compiled.Match([]byte{char}) {
			choices = append(choices, fmt.Sprintf("%%%02X", char))
		}
	}
	return strings.Join(choices, "|")
}

// looseText returns an expression for the spellings of a piece of a path, which is written as in a URL.
func looseText(text string) string {
	var loose strings.Builder
	for i := 0; i < len(text); i++ {
		char := text[i]
		if escape := text[i:min(i+3, len(text))]; escapedByte.MatchString(escape) {
			value, _ := strconv.ParseUint(escape[1:], 16, 8)
			char = byte(value)
			i += 2
		}

		switch {
		case char == '/':
			loose.WriteString(looseSlash)
		case unreserved.Match([]byte{char}): // Envoy has decoded the escapes of these.
			loose.WriteString(regexp.QuoteMeta(string(rune(char))))
		case char > unicode.MaxASCII: // Envoy has escaped these.
			fmt.Fprintf(&loose, "%%%02X", char)
		default:
			fmt.Fprintf(&loose, `(?:\x%02X|%%%02[1]X)`, char)
		}
	}
	return loose.String()
}
