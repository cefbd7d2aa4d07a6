package index

import (
	"strconv"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// A table that any namespace may search keeps a Bloom filter of the keys that it has no room for. A search
// for one of those fails, as does about one other in 10,000, and all the rest get the answer of a whole table.
//
// CEL has neither a hash nor bits, so the hash is a sum over a key's characters and their positions, and
// each character of the filter holds six bits.

const (
	// largestFilters bounds the bytes of all the filters of an index.
	largestFilters = MaxBytes / 4
	// The alphabet numbers the characters of a key, and those of the filter. Any other has the number -1.
	alphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-. !\"#$%&'()*+,/:;<=>?@[\\]^_`{|}~"
	// Positions count from firstPosition, so that each has four digits.
	firstPosition = 1000
)

// bitsOf returns the numbers of a key's bits.
func bitsOf(key string) []int64 {
	var hash int64
	for i, character := range []rune(key + ".") {
		x := int64(strings.IndexRune(alphabet, character)*2048 + firstPosition + i)
		y := x * x * x % 2147483647
		hash += y * y % 1000000007
	}
	bits := []int64{104729, 350377, 611953, 882377}
	for i, factor := range bits {
		bits[i] = hash * factor % 2147483647
	}
	return bits
}

// mayBeOmitted tests whether the filter has all the bits of a key.
func (r Reader) mayBeOmitted(key expr.Expr) expr.Expr {
	return expr.Template(`[_0 + "."].map(key, _1.substring(0, 5 * size(key) - 1).split(" ").map(at, _2.indexOf(key.charAt(int(at) - _3)) * 2048 + int(at))
		.map(x, x * x * x % 2147483647).map(y, y * y % 1000000007).sum()).all(hash, [104729, 350377, 611953, 882377].map(factor, hash * factor % 2147483647)
		.all(bit, [_4[_5 + string(bit % 64)]].all(part, _2.indexOf(part.charAt(bit / 384 % size(part))) / [1, 2, 4, 8, 16, 32][bit / 64 % 6] % 2 == 1)))`,
		key, r.entry(keyPositions), r.entry(keyAlphabet), expr.Int(firstPosition), r.Data, expr.String(dataKey(r.Number, keyFilter)))
}

// filter returns the data of a table's filter, which takes about size bytes.
func filter(table int, keys []string, size int) map[string]string {
	const count = 64
	width := int64(size/count + 1)
	cells := make([]byte, count*width)
	for _, key := range keys {
		for _, bit := range bitsOf(key) {
			cells[bit%count*width+bit/(6*count)%width] |= 1 << (bit / count % 6)
		}
	}
	for i, cell := range cells {
		cells[i] = alphabet[cell]
	}
	// Escaping may double a key's length.
	positions := make([]string, 2*longestKey+2)
	for i := range positions {
		positions[i] = strconv.Itoa(firstPosition + i)
	}
	data := map[string]string{dataKey(table, keyAlphabet): alphabet, dataKey(table, keyPositions): strings.Join(positions, " ")}
	for i := range int64(count) {
		data[dataKey(table, keyFilter+strconv.FormatInt(i, 10))] = string(cells[i*width : (i+1)*width])
	}
	return data
}
