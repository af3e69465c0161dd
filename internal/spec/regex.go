package spec

import (
	"regexp/syntax"
	"slices"
	"unicode"
)

// MaxRegexSize is the limit on [RegexSize].
const MaxRegexSize = 10_000

// RegexSize estimates, from above, the size of the program that RE2 compiles a valid expression to.
// RE2 matches bytes, so a class with characters beyond ASCII takes many steps.
func RegexSize(expression string) int {
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return 0
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return 0
	}

	const stepsPerWideRange = 10
	size := 0
	for _, step := range program.Inst {
		size++
		if step.Op == syntax.InstRune && len(step.Rune) == 1 { // A letter in either case.
			size += stepsPerWideRange / 2
		}
		for bounds := range slices.Chunk(step.Rune, 2) {
			size++
			if bounds[len(bounds)-1] > unicode.MaxASCII {
				size += stepsPerWideRange
			}
		}
	}
	return size
}
