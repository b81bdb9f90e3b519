package eval

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"

	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// IndexFor returns the index on what a filter looks at, or nil.
func IndexFor(table *schema.Table, filter *partition.Predicate) *schema.Index {
	part := schema.WholeValue
	switch {
	case filter.Element != nil:
		part = schema.MapEntries
	case filter.Operator == partition.Contains:
		part = schema.Elements
	case filter.Operator == partition.ContainsKey:
		part = schema.MapKeys
	}
	return table.IndexOn(filter.Column, part)
}

// FoldingOf returns what a filter ignores in texts. An index's options hold for the operators that it serves,
// whether or not a read uses it.
func FoldingOf(table *schema.Table, filter *partition.Predicate) schema.Folding {
	switch filter.Operator {
	case partition.Equal, partition.Contains, partition.ContainsKey:
		if index := IndexFor(table, filter); index != nil {
			return index.Folding
		}
	}
	return schema.Folding{}
}

// foldedFilter is a filter that compares folded texts. Its zero value is for any other filter.
type foldedFilter struct {
	folding schema.Folding
	wanted  []byte

	parts  [][]byte
	folded []byte
}

func newFoldedFilter(table *schema.Table, filter *partition.Predicate) (f foldedFilter) {
	if f.folding = FoldingOf(table, filter); f.applies() {
		f.wanted = AppendFolded(nil, filter.Values[0], f.folding)
	}
	return f
}

func (f *foldedFilter) applies() bool { return f.folding != schema.Folding{} }

func (f *foldedFilter) matches(t *types.Type, value []byte, op partition.Operator) bool {
	if op == partition.Equal {
		return value != nil && f.equals(value)
	}
	f.parts = t.Split(f.parts[:0], value)
	for element := range slices.Chunk(f.parts, len(t.Params)) {
		if op == partition.Contains {
			element = element[len(element)-1:]
		}
		if f.equals(element[0]) {
			return true
		}
	}
	return false
}

func (f *foldedFilter) equals(text []byte) bool {
	f.folded = AppendFolded(f.folded[:0], text, f.folding)
	return string(f.folded) == string(f.wanted)
}

// AppendFolded appends the form that is the same for all the texts that a folding makes equal. Indexes store
// it, so a change here needs a new term.ID.
func AppendFolded(dst, text []byte, folding schema.Folding) []byte {
	if isASCII(text) {
		for _, b := range text {
			if folding.Case && 'A' <= b && b <= 'Z' {
				b += 'a' - 'A'
			}
			dst = append(dst, b)
		}
		return dst
	}
	if folding.Case {
		text = cases.Lower(language.Und).Bytes(text)
	}
	if folding.Composition {
		text = norm.NFC.Bytes(text)
	}
	if !folding.Accents {
		return append(dst, text...)
	}
	for _, r := range string(text) {
		dst = appendUnaccented(dst, r)
	}
	return dst
}

func isASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf })
}

// standIns has the ASCII for the letters and signs that Unicode does not decompose.
var standIns = map[rune]string{
	'Æ': "AE", 'æ': "ae", 'Œ': "OE", 'œ': "oe", 'ẞ': "SS", 'ß': "ss", 'Þ': "TH", 'þ': "th",
	'Ð': "D", 'ð': "d", 'Đ': "D", 'đ': "d", 'Ħ': "H", 'ħ': "h", 'ı': "i", 'ĸ': "q", 'Ł': "L", 'ł': "l", 'Ŀ': "L", 'ŀ': "l",
	'Ŋ': "N", 'ŋ': "n", 'Ø': "O", 'ø': "o", 'Ŧ': "T", 'ŧ': "t", 'Ə': "A", 'ə': "a", 'ƒ': "f",
	'«': `"`, '»': `"`, '“': `"`, '”': `"`, '„': `"`, '‘': "'", '’': "'", '‚': "'", '‹': "'", '›': "'",
	'‐': "-", '‒': "-", '–': "-", '—': "-",
}

// appendUnaccented appends the ASCII that stands for a character, or else the character.
func appendUnaccented(dst []byte, r rune) []byte {
	if r < utf8.RuneSelf || unicode.Is(unicode.Mn, r) {
		return utf8.AppendRune(dst, r)
	}
	start := len(dst)
	for _, part := range norm.NFKD.String(string(r)) {
		switch ascii, known := standIns[part]; {
		case known:
			dst = append(dst, ascii...)
		case part < utf8.RuneSelf:
			dst = append(dst, byte(part))
		case !unicode.Is(unicode.Mn, part):
			return utf8.AppendRune(dst[:start], r)
		}
	}
	return dst
}
