package dialect

import (
	"github.com/google/cel-go/common/types"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// lists is cel-go's library of that name. In a template, [x].map(v, body)[0] evaluates x once, as v.
var lists = Library{
	".flatten":    {Since: expr.ListExtensions, Rewrite: flatten},
	".sortBy":     {Since: expr.ListExtensions, Rewrite: sortBy},
	"lists.range": {Since: expr.ListExtensions, Rewrite: countUp},
	".sort":       As(1, `_0.sortBy(item, item)`).since(expr.ListExtensions),
	".distinct": As(1, `[_0].map(items, items.transformList(i, item, items.indexOf(item) == i, item))[0]`).
		since(expr.ListExtensions),
	".reverse": As(1, `[_0].map(items, items.transformList(i, item, items[size(items) - 1 - i]))[0]`).
		since(expr.ListExtensions),
	".slice": As(3, `[_0].map(items, [_1].map(from, [_2].map(to, from >= 0 && from <= to && to <= size(items)
		? items.transformList(i, item, i >= from && i < to, item) : dyn({})["the slice is out of range"])[0])[0])[0]`).
		since(expr.ListExtensions),
}

// flattenOnce spells out the row and column of every item, since strings are all that the server
// can fold, and then picks the items in that order.
const flattenOnce = `[dyn(_0).map(row, type(row) == list ? row : [row])].map(rows,
	rows.transformList(i, row, row.transformList(j, item, string(i) + ":" + string(j) + " ").join("")).join("")
		.findAll("[0-9]+:[0-9]+").map(at, rows[int(at.split(":")[0])][int(at.split(":")[1])]))[0]`

func flatten(operands []expr.Expr) (expr.Expr, error) {
	const deepest = 8
	depth := types.Int(1)
	if len(operands) == 2 {
		var constant bool
		if depth, constant = operands[1].AsLiteral().(types.Int); !constant || depth < 0 || depth > deepest {
			return nil, needs(expr.ListExtensions, "with this depth ")
		}
	}
	flat := operands[0]
	for range depth {
		flat = expr.Template(flattenOnce, flat)
	}
	return flat, nil
}

// sortBy gives each item its rank, which is the number of items that go before it.
func sortBy(operands []expr.Expr) (expr.Expr, error) {
	if len(operands) != 3 {
		return nil, nil
	}
	items := expr.Fresh("items", operands[2])
	keys := expr.Method(expr.Ident(items), "map", operands[1:]...)
	return expr.Let(items, operands[0], expr.Template(`[_1].map(keys,
		[keys.transformList(i, key, size(keys.transformList(j, other, other < key || other == key && j < i, j)))].map(ranks,
			ranks.transformList(i, rank, _0[ranks.indexOf(i)]))[0])[0]`, expr.Ident(items), keys)), nil
}

// countUp counts in decimal digits, since a loop needs a list to run over.
func countUp(operands []expr.Expr) (expr.Expr, error) {
	return As(1, `[_0].map(n, n < 0 || n > 10000 ? dyn({})["the range is not within 0 to 10000"] :
		[[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]].map(digits, digits.map(d, d * 1000 < n, d * 1000).map(a,
			digits.map(d, a + d * 100 < n, a + d * 100).map(b, digits.map(d, b + d * 10 < n, b + d * 10).map(c,
				digits.map(d, c + d < n, string(c + d) + " ").join("")).join("")).join("")).join("")
		)[0].findAll("[0-9]+").map(text, int(text)))[0]`).Rewrite(operands)
}

// needs is the refusal of what only newer servers can run.
func needs(feature expr.Feature, qualifier string) *Unsupported {
	version := expr.Version(feature).String()
	return &Unsupported{
		ID: "needs-newer-kubernetes", Message: qualifier + "needs Kubernetes " + version,
		Remedy: "pass --kube-version " + version + " if the cluster is that new",
	}
}
