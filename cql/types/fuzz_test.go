package types

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// fuzzValues checks that whatever read accepts is valid and normalized, and survives printing and keying.
func fuzzValues(f *testing.F, seeds string, seed func(string) []byte, read func(*Type, []byte) ([]byte, error)) {
	eachLine(f, seeds, func(typ *Type, input, _ string) { f.Add(uint8(slices.Index(sampleTypes, typ)), seed(input)) })
	f.Fuzz(func(t *testing.T, index uint8, input []byte) {
		typ := sampleTypes[int(index)%len(sampleTypes)]
		value, err := read(typ, input)
		if err != nil || value == nil {
			return
		}
		if again, err := typ.Normalize(value); err != nil || !bytes.Equal(again, value) {
			t.Fatalf("%s %x normalizes to %x: %v", typ, value, again, err)
		}
		if document, err := typ.AppendJSON(nil, value); err != nil || !json.Valid(document) {
			t.Fatalf("%s prints as %s", typ.Literal(value), document)
		}
		checkKeyRoundTrip(t, typ, value, false)
	})
}

func FuzzParse(f *testing.F) {
	fuzzValues(f, "json.tsv", func(document string) []byte { return []byte(strings.Trim(document, `"`)) },
		func(typ *Type, text []byte) ([]byte, error) { return typ.Parse(string(text)) })
}

func FuzzFromJSON(f *testing.F) {
	fuzzValues(f, "json.tsv", EncodeText, (*Type).FromJSON)
}

func FuzzNormalize(f *testing.F) {
	fuzzValues(f, "order.tsv", fromHex, func(typ *Type, input []byte) ([]byte, error) {
		_, _, _ = typ.DecodeKey(nil, input, false) // a paging state brings a client's bytes here: it must not panic
		return typ.Normalize(input)
	})
}
