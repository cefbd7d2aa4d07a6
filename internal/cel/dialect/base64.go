package dialect

import (
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// fromBase64 makes numbers of the digits, four at a time, and writes their bytes as the escapes of
// a URL. Nothing else in the API server's CEL makes a character of a number.
const fromBase64 = `url("/?q=" + _0.findAll("[^=]{2,4}").map(quad,
	[(quad + "AA").split("").map(digit, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/".indexOf(digit))].map(d,
		([d[0] * 4 + d[1] / 16] + (size(quad) > 2 ? [d[1] % 16 * 16 + d[2] / 4] : []) + (size(quad) > 3 ? [d[2] % 4 * 64 + d[3]] : []))
			.map(code, "%" + "0123456789abcdef".charAt(code / 16) + "0123456789abcdef".charAt(code % 16)).join())[0]).join()).getQuery().q[0]`

// Base64Syntax is the regular expression for padded base64.
const Base64Syntax = `^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$`

// FromBase64 returns the string that a text encodes. The text must be base64, with no line break.
func FromBase64(text expr.Expr) expr.Expr { return expr.Template(fromBase64, text) }

// decodeBase64 is cel-go's, for which the padding is optional.
var decodeBase64 = As(1, `[_0.replace("\n", "").replace("\r", "")].map(text,
	text.matches("^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}(==)?|[A-Za-z0-9+/]{3}=?)?$")
		? bytes(`+strings.Replace(fromBase64, "_0", "text", 1)+`) : bytes(dyn({})["the text is not base64"]))[0]`)
