package spec

import (
	"fmt"
	"slices"
	"strings"
)

// describeService names matches and routes by the requests that they take.
func describeService(subject string, before, after Service) []string {
	var lines []string
	was, is := describeMatches(before.ownMatches()), describeMatches(after.ownMatches())
	if was != is && len(before.Match)+len(after.Match) > 0 {
		lines = append(lines, fmt.Sprintf("%s: match %s, in place of %s", subject, is, was))
		before.Match, before.Prefix = after.Match, after.Prefix
	}

	routes := describeRoutes(subject, before.Routes, after.Routes)
	before.Routes, after.Routes = nil, nil
	return slices.Concat(lines, describeFields(subject, before, after), routes)
}

func describeMatches(matches []Match) string {
	var texts []string
	for _, match := range matches {
		texts = append(texts, match.String())
	}
	return strings.Join(texts, " and ")
}

func describeRoutes(subject string, before, after []Route) []string {
	earlier := pairRoutes(before, after)

	var lines []string
	for i, route := range before {
		if !slices.Contains(earlier, i) {
			lines = append(lines, fmt.Sprintf("%s: remove the route for %s", subject, describeMatches(route.Match)))
		}
	}
	for i, route := range after {
		matches := describeMatches(route.Match)
		was := Route{Match: route.Match}
		if earlier[i] >= 0 {
			was = before[earlier[i]]
		} else {
			lines = append(lines, fmt.Sprintf("%s: add a route for %s", subject, matches))
		}
		lines = append(lines, describeFields(fmt.Sprintf("%s, route for %q", subject, matches), was, route)...)
	}

	if kept := slices.DeleteFunc(earlier, func(i int) bool { return i < 0 }); !slices.IsSorted(kept) {
		lines = append(lines, subject+": change the order of the routes")
	}
	return lines
}

// pairRoutes returns, for each route of after, the index of the same route in before, or -1.
// That is one with equal matches, or else one whose matches differ only in the values of headers and parameters.
func pairRoutes(before, after []Route) []int {
	earlier := slices.Repeat([]int{-1}, len(after))
	exactly := func(matches []Match) string { return string(toJSON(matches)) }
	for _, keyOf := range []func([]Match) string{exactly, describeMatches} {
		unpaired := map[string][]int{}
		for i, route := range before {
			if key := keyOf(route.Match); !slices.Contains(earlier, i) {
				unpaired[key] = append(unpaired[key], i)
			}
		}
		for i, route := range after {
			if key := keyOf(route.Match); earlier[i] < 0 && len(unpaired[key]) > 0 {
				earlier[i] = unpaired[key][0]
				unpaired[key] = unpaired[key][1:]
			}
		}
	}
	return earlier
}
