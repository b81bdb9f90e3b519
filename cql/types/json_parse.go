package types

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"flotilla/cql/cqlerr"
)

// JSONMember is a member of a JSON object.
type JSONMember struct {
	// Name is a CQL name: in lower case, unless it was in double quotes.
	Name string
	// Document is the member's value, for FromJSON.
	Document []byte
}

// SplitJSONObject splits the document of INSERT JSON into its members.
func SplitJSONObject(document []byte) ([]JSONMember, error) {
	var object map[string]json.RawMessage
	if err := decodeJSON(document, &object); err != nil {
		return nil, err
	}
	if object == nil {
		return nil, cqlerr.Invalidf("Got null where a JSON object of column values is needed")
	}
	members := make([]JSONMember, 0, len(object))
	for _, name := range slices.Sorted(maps.Keys(object)) {
		members = append(members, JSONMember{cqlName(name), object[name]})
	}
	return members, nil
}

func cqlName(member string) string {
	if len(member) >= 2 && member[0] == '"' && member[len(member)-1] == '"' {
		return member[1 : len(member)-1]
	}
	return strings.ToLower(member)
}

func decodeJSON(document []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber() // a decimal keeps every digit
	problem := ""
	if err := decoder.Decode(into); err != nil {
		problem = err.Error()
		if json.Valid(document) {
			problem = "it must be an object, with a member for each column"
		}
	} else if len(bytes.TrimSpace(document[decoder.InputOffset():])) > 0 {
		problem = "more text follows the value"
	}
	if problem != "" {
		return cqlerr.Invalidf("Could not decode JSON string '%s': %s", excerpt(string(document)), problem)
	}
	return nil
}

// FromJSON reads a normalized value from a JSON document.
func (t *Type) FromJSON(document []byte) ([]byte, error) {
	var node any
	if err := decodeJSON(document, &node); err != nil {
		return nil, err
	}
	return t.fromNode(node)
}

func (t *Type) fromNode(node any) ([]byte, error) {
	var got string
	switch node := node.(type) {
	case nil:
		return nil, nil
	case string:
		if !t.isScalar() {
			return t.FromJSON([]byte(node)) // as a map's keys must be written
		}
		if t.Kind == KindBlob && !strings.HasPrefix(node, "0x") {
			return nil, cqlerr.Invalidf("A blob in JSON must start with 0x, but got '%s'", excerpt(node))
		}
		if t.Kind == KindVarint && node == "" { // Cassandra reads it as the empty value of the other numbers.
			return nil, cqlerr.Invalidf("Expected a value of type varint, but got an empty JSON string")
		}
		return t.Parse(node)
	case json.Number:
		if got = "number"; t.IsNumber() || t.Kind == KindTimestamp {
			return t.Parse(string(node))
		}
	case bool:
		if got = strconv.FormatBool(node); t.Kind == KindBoolean {
			return EncodeBoolean(node), nil
		}
	case []any:
		if got = "array"; !t.isScalar() && t.Kind != KindMap && t.Kind != KindUDT {
			return t.fromNodes(node)
		}
	case map[string]any:
		if got = "object"; t.Kind == KindMap || t.Kind == KindUDT {
			return t.fromObject(node)
		}
	}
	return nil, cqlerr.Invalidf("Expected a value of type %s, but got a JSON %s", t, got)
}

func (t *Type) fromObject(object map[string]any) ([]byte, error) {
	nodes := make([]any, len(t.Fields))
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if t.Kind == KindMap {
			nodes = append(nodes, name, object[name])
		} else if i := t.FieldIndex(cqlName(name)); i >= 0 {
			nodes[i] = object[name]
		} else {
			return nil, cqlerr.Invalidf("Unknown field '%s' in a value of user-defined type %s", excerpt(name), t.Name)
		}
	}
	return t.fromNodes(nodes)
}

// fromNodes builds a value from one node for each of its parts.
func (t *Type) fromNodes(nodes []any) ([]byte, error) {
	wanted := t.Dimension
	if t.hasFields() {
		wanted = len(t.Params)
	}
	if !t.IsCollection() && len(nodes) != wanted {
		return nil, cqlerr.Invalidf("A value of type %s needs %d items, but got %d", t, wanted, len(nodes))
	}
	parts, size := make([][]byte, len(nodes)), 0
	for i, node := range nodes {
		part, err := t.partType(i).fromNode(node)
		if err != nil {
			return nil, err
		}
		if part == nil && !t.hasFields() {
			return nil, t.nullElementError()
		}
		if size += len(part); size > MaxComputedBytes { // {} has a null for every field of its type
			return nil, ErrTooLarge
		}
		parts[i] = part
	}
	// An empty element can still spoil a vector.
	return t.Normalize(t.Join(parts))
}
