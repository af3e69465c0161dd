package spec

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// MaxRegexSize is the limit on [RegexSize].
const MaxRegexSize = 10_000

// RegexSize estimates, from above, the size of the program that RE2 compiles a valid expression to.
// RE2 matches bytes, so a class with characters beyond ASCII takes many steps.
func RegexSize(expression string) int {
	program, err := compileRegex(expression)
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

// pathRegex is an expression for a whole path, with what is known of the paths that it matches.
type pathRegex struct {
	*regexp.Regexp
	program       *syntax.Prog
	start         string // See [regexStart].
	takesAllAfter bool
}

// newPathRegex compiles an expression at its first use. An invalid one matches nothing.
func newPathRegex(expression string) func() *pathRegex {
	if expression == "" {
		return nil
	}
	return sync.OnceValue(func() *pathRegex {
		whole, err := regexp.Compile(wholeText(expression))
		if err != nil {
			whole = regexp.MustCompile(`[^\s\S]`)
		}
		compiled := &pathRegex{Regexp: whole}
		compiled.program, _ = compileRegex(whole.String()) // It has just compiled.
		compiled.start, compiled.takesAllAfter = regexStart(expression)
		return compiled
	})
}

func wholeText(expression string) string { return "^(?:" + expression + ")$" }

// mayStartWith reports whether some path that starts with a text may match.
// It runs the expression's program over that text, and takes each assertion, such as \b, to hold.
func (r *pathRegex) mayStartWith(start string) bool {
	if !strings.HasPrefix(start, r.start) {
		return strings.HasPrefix(r.start, start)
	}
	program := r.program
	reached := map[uint32]bool{}
	reach(program, uint32(program.Start), reached)
	for _, char := range start {
		next := map[uint32]bool{}
		for at := range reached {
			if step := &program.Inst[at]; len(step.Rune) > 0 && step.MatchRune(char) {
				reach(program, step.Out, next)
			}
		}
		reached = next
	}
	return len(reached) > 0
}

// reach adds a step of a program to a set, with the steps that follow from it without reading a character.
func reach(program *syntax.Prog, at uint32, reached map[uint32]bool) {
	if reached[at] {
		return
	}
	reached[at] = true
	switch step := &program.Inst[at]; step.Op {
	case syntax.InstAlt, syntax.InstAltMatch:
		reach(program, step.Out, reached)
		reach(program, step.Arg, reached)
	case syntax.InstCapture, syntax.InstEmptyWidth, syntax.InstNop:
		reach(program, step.Out, reached)
	}
}

func compileRegex(expression string) (*syntax.Prog, error) {
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil, err
	}
	return syntax.Compile(parsed.Simplify())
}

// regexStart returns the text that each match of an expression starts with, and whether any text may follow that.
func regexStart(expression string) (start string, takesAllAfter bool) {
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return "", false
	}
	parts := []*syntax.Regexp{parsed}
	if parsed.Op == syntax.OpConcat {
		parts = parsed.Sub
	}
	parts = slices.DeleteFunc(parts, func(part *syntax.Regexp) bool { return part.Op == syntax.OpBeginText || part.Op == syntax.OpEndText })

	if len(parts) > 0 && parts[0].Op == syntax.OpLiteral && parts[0].Flags&syntax.FoldCase == 0 {
		start = string(parts[0].Rune)
		parts = parts[1:]
	}
	isAnyText := len(parts) == 1 && parts[0].Op == syntax.OpStar &&
		(parts[0].Sub[0].Op == syntax.OpAnyCharNotNL || parts[0].Sub[0].Op == syntax.OpAnyChar)
	return start, isAnyText
}
