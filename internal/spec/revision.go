package spec

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
)

// MaxRevision is the longest name of a build, in bytes.
const MaxRevision = 128

// CheckRevision says why a text cannot name a build, or returns nil. The error continues a sentence about the text.
func CheckRevision(text string) error {
	isUnprintable := func(r rune) bool { return !unicode.IsPrint(r) }
	switch {
	case text == "":
		return errors.New("is empty")
	case len(text) > MaxRevision:
		return fmt.Errorf("is longer than %d bytes", MaxRevision)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, isUnprintable):
		return errors.New("is not printable text")
	}
	return nil
}

// RevisionHeader returns the header in which the service's instances name their build, or "".
func (s Service) RevisionHeader() string {
	if s.Verify == nil {
		return ""
	}
	return s.Verify.RevisionHeader
}

// notRevisionHeaders are written by Envoy, change with each reply, or hold secrets.
var notRevisionHeaders = []string{"content-length", "date", "server", "set-cookie"}

// checkRevisionHeader refuses a header whose value would not be the instance's own word on its build.
func (s Service) checkRevisionHeader(field string, problems *Problems) {
	name := s.RevisionHeader()
	isReserved := strings.HasPrefix(name, "x-controlplane-") || strings.HasPrefix(name, "x-envoy-")
	switch {
	case name == "":
	case !httpguts.ValidHeaderFieldName(name):
		problems.Addf(field, "%q is not a header's name", name)
	case isReserved || slices.Contains(notRevisionHeaders, name) || slices.Contains(hopByHopHeaders, name):
		problems.Addf(field, "%s cannot name a build; use a header of the application's own, like x-revision", name)
	case s.writesResponseHeader(name):
		problems.Addf(field, "response_headers sets %s, so a probe would read the proxy's value and not the instance's", name)
	}
}

func (s Service) writesResponseHeader(name string) bool {
	changes := []*HeaderChanges{s.ResponseHeaders}
	for _, route := range s.Routes {
		changes = append(changes, route.ResponseHeaders)
	}
	return slices.ContainsFunc(changes, func(c *HeaderChanges) bool {
		if c == nil {
			return false
		}
		_, sets := c.Set[name]
		_, adds := c.Add[name]
		return sets || adds
	})
}
