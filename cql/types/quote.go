package types

import (
	"slices"
	"strings"
)

var reservedWords = func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(`add allow alter and apply asc authorize batch begin by columnfamily
		create delete desc describe drop entries execute from full grant if in index infinity insert into is
		keyspace limit materialized modify nan norecursive not null of on or order primary rename revoke schema
		select set table to token truncate unlogged update use using view where with`) {
		words[word] = true
	}
	return words
}()

// IsReserved reports whether a lower-case word can be a name only in quotes.
func IsReserved(word string) bool { return reservedWords[word] }

// spareTypeWords name no type yet, but Cassandra keeps them free.
var spareTypeWords = strings.Fields(`bitstring byte cast complex count distinct enum interval json macaddr maxwritetime ttl writetime`)

// genericWords begin a type that has parameters. A user-defined type may be so named, but prints in quotes.
var genericWords = strings.Fields(`frozen list map tuple vector`)

// IsReservedForTypes reports whether a lower-case word may name a column but, without quotes, no user-defined type.
func IsReservedForTypes(word string) bool {
	return ByName(word) != nil || slices.Contains(spareTypeWords, word)
}

// QuoteName returns a name as CQL must spell it: in double quotes, unless it needs none.
func QuoteName(name string) string {
	plain := name != "" && !IsReserved(name) && name != "true" && name != "false"
	for i, c := range name {
		plain = plain && ('a' <= c && c <= 'z' || i > 0 && (c == '_' || '0' <= c && c <= '9'))
	}
	if plain {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// QuoteString returns text as a string constant.
func QuoteString(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
