package types

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// kindNames holds each kind's name in CQL, and that of its Java class less the suffix "Type".
var kindNames = map[Kind]struct{ cql, class string }{
	KindASCII: {"ascii", "Ascii"}, KindBigint: {"bigint", "Long"}, KindBlob: {"blob", "Bytes"},
	KindBoolean: {"boolean", "Boolean"}, KindCounter: {"counter", "CounterColumn"},
	KindDate: {"date", "SimpleDate"}, KindDecimal: {"decimal", "Decimal"}, KindDouble: {"double", "Double"},
	KindDuration: {"duration", "Duration"}, KindFloat: {"float", "Float"}, KindInet: {"inet", "InetAddress"},
	KindInt: {"int", "Int32"}, KindSmallint: {"smallint", "Short"}, KindText: {"text", "UTF8"},
	KindTime: {"time", "Time"}, KindTimestamp: {"timestamp", "Timestamp"}, KindTimeUUID: {"timeuuid", "TimeUUID"},
	KindTinyint: {"tinyint", "Byte"}, KindUUID: {"uuid", "UUID"}, KindVarint: {"varint", "Integer"},
	KindList: {"list", "List"}, KindSet: {"set", "Set"}, KindMap: {"map", "Map"},
	KindTuple: {"tuple", "Tuple"}, KindVector: {"vector", "Vector"}, KindUDT: {"", "User"},
}

// Scalars lists the scalar types by name.
func Scalars() []*Type {
	return []*Type{
		ASCII, Bigint, Blob, Boolean, Counter, Date, Decimal, Double, Duration, Float,
		Inet, Int, Smallint, Text, Time, Timestamp, TimeUUID, Tinyint, UUID, Varint,
	}
}

var scalarsByName = func() map[string]*Type {
	byName := map[string]*Type{"varchar": Text}
	for _, t := range Scalars() {
		byName[kindNames[t.Kind].cql] = t
	}
	return byName
}()

// ByName returns the scalar type with a lower-case name, or nil.
func ByName(name string) *Type { return scalarsByName[name] }

// String returns the type as DESCRIBE and system_schema print it.
func (t *Type) String() string {
	name := kindNames[t.Kind].cql
	switch {
	case t.isScalar():
		return name
	case t.Kind == KindVector:
		return fmt.Sprintf("vector<%s, %d>", t.Params[0], t.Dimension)
	case t.Kind == KindUDT && (IsReservedForTypes(t.Name) || slices.Contains(genericWords, t.Name)):
		name = `"` + t.Name + `"`
	case t.Kind == KindUDT:
		name = QuoteName(t.Name)
	default:
		params := make([]string, len(t.Params))
		for i, param := range t.Params {
			params[i] = param.String()
		}
		name += "<" + strings.Join(params, ", ") + ">"
	}
	if t.MultiCell() {
		return name
	}
	return "frozen<" + name + ">"
}

const classPackage = "org.apache.cassandra.db.marshal."

// ClassName returns the type's Java name, by which the protocol sends a vector, and before v5 a duration.
func (t *Type) ClassName() string { return t.className(false) }

func (t *Type) className(insideFrozen bool) string {
	name := classPackage + kindNames[t.Kind].class + "Type"
	if t.isScalar() {
		return name
	}
	if t.Kind == KindVector {
		return fmt.Sprintf("%s(%s , %d)", name, t.Params[0].className(insideFrozen), t.Dimension)
	}
	var params []string
	if t.Kind == KindUDT {
		params = []string{t.Keyspace, hex.EncodeToString([]byte(t.Name))}
	}
	for i, param := range t.Params {
		class := param.className(insideFrozen || !t.MultiCell())
		if t.Kind == KindUDT {
			class = hex.EncodeToString([]byte(t.Fields[i])) + ":" + class
		}
		params = append(params, class)
	}
	name += "(" + strings.Join(params, ",") + ")"
	if t.Frozen && !insideFrozen && t.Kind != KindTuple {
		return classPackage + "FrozenType(" + name + ")"
	}
	return name
}
