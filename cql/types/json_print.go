package types

import (
	"fmt"
	"strings"
)

// AppendJSON appends a value as SELECT JSON prints it. A small one may be ErrTooLarge: a map's key prints as a
// string, so its quotes double at each level of maps that are keys.
func (t *Type) AppendJSON(dst, value []byte) ([]byte, error) {
	end := len(dst) + MaxComputedBytes
	if dst = t.appendJSON(dst, value, end); len(dst) > end {
		return nil, ErrTooLarge
	}
	return dst, nil
}

// appendJSON gives up once dst is longer than end.
func (t *Type) appendJSON(dst, value []byte, end int) []byte {
	switch {
	case value == nil:
		return append(dst, "null"...)
	case len(value) == 0 && t.Kind != KindBlob:
		return append(dst, `""`...)
	case t.Kind == KindTimestamp:
		return AppendJSONString(dst, formatTimestamp(value, " "))
	case t.IsNumber() || t.Kind == KindBoolean:
		text := t.Format(value)
		if text == "NaN" || strings.HasSuffix(text, "Infinity") {
			text = "null" // JSON has no such numbers
		}
		return append(dst, text...)
	case t.isScalar():
		return AppendJSONString(dst, t.Format(value))
	}
	brackets := "[]"
	if t.Kind == KindMap || t.Kind == KindUDT {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i, part := range t.Split(nil, value) {
		dst = append(dst, t.separator(i)...)
		if t.Kind == KindUDT {
			dst = append(AppendJSONName(dst, t.Fields[i]), ": "...)
		}
		start := len(dst)
		if dst = t.partType(i).appendJSON(dst, part, end); len(dst) > end {
			return dst
		}
		if t.Kind == KindMap && i%2 == 0 && dst[start] != '"' {
			dst = AppendJSONString(dst[:start], string(dst[start:]))
		}
	}
	return append(dst, brackets[1])
}

// AppendJSONName appends the name of a column or field as a JSON string, in double quotes if its case matters.
func AppendJSONName(dst []byte, name string) []byte {
	if name != strings.ToLower(name) {
		name = `"` + name + `"`
	}
	return AppendJSONString(dst, name)
}

// AppendJSONString appends text as a JSON string. It escapes only what Cassandra does, unlike encoding/json.
func AppendJSONString(dst []byte, text string) []byte {
	const special, escapes = "\"\\\b\f\n\r\t", `"\bfnrt`
	dst = append(dst, '"')
	for _, c := range []byte(text) {
		if c >= ' ' && c != '"' && c != '\\' {
			dst = append(dst, c)
		} else if i := strings.IndexByte(special, c); i >= 0 {
			dst = append(dst, '\\', escapes[i])
		} else {
			dst = fmt.Appendf(dst, `\u%04X`, c)
		}
	}
	return append(dst, '"')
}
