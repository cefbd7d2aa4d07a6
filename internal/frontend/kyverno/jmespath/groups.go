package jmespath

import (
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

// expansion returns the function that makes the replacement of a match, from a template with $1 and the like.
func (c *call) expansion(compiled *regexp.Regexp, tree *syntax.Regexp, template string) func(match expr.Expr) expr.Expr {
	// Go reads the template, given a match in which each group is its own number between marks.
	const mark = "\xff"
	numbers, spans := "", []int{}
	for group, name := range compiled.SubexpNames() {
		if name != "" && compiled.SubexpIndex(name) != group {
			c.refuse("cannot be translated for two groups of one name")
		}
		start := len(numbers)
		numbers += mark + strconv.Itoa(group) + mark
		spans = append(spans, start, len(numbers))
	}
	r := groupFinder{call: c, match: simplify.Variable("match")}
	for i, piece := range strings.Split(string(compiled.ExpandString(nil, template, numbers, spans)), mark) {
		if group, _ := strconv.Atoi(piece); i%2 == 1 {
			r.groups = append(r.groups, group)
		} else {
			r.texts = append(r.texts, piece)
		}
	}
	if r.groups == nil {
		return func(expr.Expr) expr.Expr { return expr.String(r.texts[0]) }
	}
	parts := symbolic.RegexpParts(tree)
	if parts[0].Op == syntax.OpBeginText {
		parts = parts[1:]
	}
	if last := len(parts) - 1; last >= 0 && parts[last].Op == syntax.OpEndText {
		parts = parts[:last]
	}
	if slices.ContainsFunc(parts, symbolic.LooksAround) {
		c.refuse("cannot give the groups of a regular expression that has an anchor inside it")
	}
	replacement := r.follow(parts, expr.Int(0), map[int][]expr.Expr{0: {expr.Int(0), r.end()}})
	return func(match expr.Expr) expr.Expr { return simplify.Let(r.match, match, replacement) }
}

// groupFinder finds the groups of a match. It goes through the regular expression from the left, and
// at each choice takes the first option with which the rest still matches, as Go's engine does.
type groupFinder struct {
	*call
	match expr.Expr
	// The replacement is the texts with the groups between them.
	texts  []string
	groups []int
}

// follow returns the replacement, given that the parts match from an index to the end. A part that
// matches nothing and has a group's number is one of its ends. Those that were passed are in ends.
func (r groupFinder) follow(parts []*syntax.Regexp, at expr.Expr, ends map[int][]expr.Expr) expr.Expr {
	if !slices.ContainsFunc(parts, r.isWanted) {
		return r.fill(ends)
	}
	part, rest := parts[0], parts[1:]
	switch part.Op {
	case syntax.OpCapture:
		end := &syntax.Regexp{Op: syntax.OpEmptyMatch, Cap: part.Cap}
		return r.follow(slices.Concat([]*syntax.Regexp{end, part.Sub[0], end}, rest), at, ends)
	case syntax.OpEmptyMatch:
		if part.Cap > 0 {
			ends = maps.Clone(ends)
			ends[part.Cap] = append(slices.Clip(ends[part.Cap]), at)
		}
		return r.follow(rest, at, ends)
	case syntax.OpConcat:
		return r.follow(slices.Concat(part.Sub, rest), at, ends)
	}
	if !r.isWanted(part) && spell(rest...) == "" {
		return r.follow(rest, r.end(), ends)
	}
	if n := width(part); n > 0 {
		if known, ok := expr.AsLiteral(at); ok {
			return r.follow(rest, expr.Int(known.(int64)+n), ends)
		}
		return r.follow(rest, expr.Sum(at, expr.Int(n)), ends)
	}
	if part.Op == syntax.OpAlternate || part.Op == syntax.OpQuest {
		return r.choose(part, rest, at, ends)
	}
	if len(part.Sub) == 0 || width(part.Sub[0]) == 0 || r.isWanted(part) {
		// Where the wanted group takes whatever is left, what stands before it matches as it would alone.
		if next := slices.IndexFunc(parts, r.isWanted); next > 0 && takesTheRest.MatchString(spell(parts[next:]...)) {
			before := expr.Method(r.between(at, r.end()), "find", expr.String("^(?:"+spell(parts[:next]...)+")"))
			return r.follow(parts[next:], expr.Sum(at, expr.Call("size", before)), ends)
		}
		r.refuse("cannot give a group that is within a repetition, or that follows or holds a repetition of texts of several lengths")
	}
	index := simplify.Variable("at")
	return simplify.Let(index, r.afterRepetition(part, rest, at), r.follow(rest, index, ends))
}

// takesTheRest matches the spelling of .* in any groups.
var takesTheRest = regexp.MustCompile(`^(\((\?(-?s:|:|P<\w+>))?)*\.\)*\*\)*$`)

// choose is follow for a part that has options.
func (r groupFinder) choose(part *syntax.Regexp, rest []*syntax.Regexp, at expr.Expr, ends map[int][]expr.Expr) expr.Expr {
	options := part.Sub
	if part.Op == syntax.OpQuest {
		if options = []*syntax.Regexp{part.Sub[0], {Op: syntax.OpEmptyMatch}}; part.Flags&syntax.NonGreedy != 0 {
			slices.Reverse(options)
		}
	}
	var chosen expr.Expr
	for _, option := range slices.Backward(options) {
		way := append([]*syntax.Regexp{option}, rest...)
		if replacement := r.follow(way, at, ends); chosen == nil {
			chosen = replacement
		} else {
			chosen = symbolic.Bounded(simplify.Pick(simplify.Matches(r.between(at, r.end()), entirely(spell(way...))), replacement, chosen))
		}
	}
	return chosen
}

// afterRepetition returns the index at which a repetition of texts of one length ends.
func (r groupFinder) afterRepetition(part *syntax.Regexp, rest []*syntax.Regexp, at expr.Expr) expr.Expr {
	text, greedy := r.between(at, r.end()), *part
	greedy.Flags &^= syntax.NonGreedy
	longest := expr.Method(text, "find", expr.String("^"+spell(&greedy)))
	length := expr.Call("size", longest)
	// Unless what follows starts with a character that the repetition cannot take, each length is tried.
	next := rest[max(0, slices.IndexFunc(rest, func(p *syntax.Regexp) bool { return p.Op != syntax.OpEmptyMatch }))]
	if next.Op != syntax.OpLiteral || next.Flags&syntax.FoldCase != 0 || width(part.Sub[0]) > 1 ||
		regexp.MustCompile(spell(part.Sub[0])).MatchString(string(next.Rune[0])) {
		preferred := "max"
		if greedy.Flags != part.Flags {
			preferred = "min"
		}
		length = expr.Method(expr.Template(`(_0 + " ").split("").transformList(i, char, _1.substring(i).matches(_2) && _1.substring(0, i).matches(_3), i)`,
			longest, text, expr.String(entirely(spell(rest...))), expr.String(entirely(spell(part)))), preferred)
	}
	if expr.Same(at, expr.Int(0)) {
		return length
	}
	return expr.Sum(at, length)
}

// isWanted reports whether a part holds a group of the replacement, or an end of one.
func (r groupFinder) isWanted(part *syntax.Regexp) bool {
	return part.Cap > 0 && slices.Contains(r.groups, part.Cap) || slices.ContainsFunc(part.Sub, r.isWanted)
}

// fill returns the replacement. A group that took no part in the match is empty.
func (r groupFinder) fill(ends map[int][]expr.Expr) expr.Expr {
	pieces := []expr.Expr{expr.String(r.texts[0])}
	for i, group := range r.groups {
		if span := ends[group]; span != nil {
			pieces = append(pieces, r.between(span[0], span[1]))
		}
		pieces = append(pieces, expr.String(r.texts[i+1]))
	}
	return expr.Concat(pieces...)
}

func (r groupFinder) end() expr.Expr { return expr.Call("size", r.match) }

func (r groupFinder) between(from, to expr.Expr) expr.Expr {
	switch {
	case !expr.Same(to, r.end()):
		return expr.Method(r.match, "substring", from, to)
	case !expr.Same(from, expr.Int(0)):
		return expr.Method(r.match, "substring", from)
	}
	return r.match
}

// spell returns the pattern for some parts in a row.
func spell(parts ...*syntax.Regexp) string {
	parts = slices.DeleteFunc(slices.Clone(parts), func(p *syntax.Regexp) bool { return p.Op == syntax.OpEmptyMatch })
	return (&syntax.Regexp{Op: syntax.OpConcat, Sub: parts}).String()
}

// width returns how many characters a part matches, or 0 unless it is a plain run of them.
func width(part *syntax.Regexp) (n int64) {
	switch part.Op {
	case syntax.OpLiteral:
		return int64(len(part.Rune))
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return 1
	case syntax.OpCapture, syntax.OpConcat:
		for _, sub := range part.Sub {
			if width(sub) == 0 {
				return 0
			}
			n += width(sub)
		}
	}
	return n
}
