package syntax

// Expr is a term or a selector: one of the pointer types in this file. The parser yields Column, Field,
// Element, Slice, CountRows and CellInfo only in a selector, but for the places that dml.go names.
type Expr interface {
	// String gives the expression as CQL for a message, and cuts a long one short. Text gives all of it.
	String() string
	expr()
}

// LiteralKind is the lexical form of a constant.
type LiteralKind uint8

// The forms of a constant.
const (
	Null     LiteralKind = iota
	String               // Text is the value, without quotes or escapes
	Integer              // Text may start with a minus
	Float                // also "NaN", "-NaN", "Infinity" and "-Infinity", spelt so
	Boolean              // "true" or "false"
	UUID                 // as written
	Hex                  // as written, with its 0x
	Duration             // as written, in any of the three notations; may start with a minus
)

// Literal is a constant.
type Literal struct {
	Kind LiteralKind
	Text string
}

// Marker is ? or :name. Index counts all markers of the text from zero, repeated names too.
type Marker struct {
	Index int
	Name  string // empty for ?
}

// List is [a, b]: a list or a vector.
type List struct{ Elements []Expr }

// Set is {a, b}. An empty Set also stands for the empty map.
type Set struct{ Elements []Expr }

// Map is {k: v}, with at least one entry.
type Map struct{ Entries []Entry }

// Entry is one pair of a Map.
type Entry struct{ Key, Value Expr }

// UserValue is {field: v}, where every key is a bare name. In a selector the names may as well be columns
// that are the keys of a map: the expected type decides.
type UserValue struct{ Fields []FieldValue }

// FieldValue is one pair of a UserValue.
type FieldValue struct {
	Name  string
	Value Expr
}

// Tuple is (a, b). With one element it may as well be parentheses: the expected type decides.
type Tuple struct{ Elements []Expr }

// Call is f(a, b), token(a, b) included.
type Call struct {
	Function Name
	Args     []Expr
}

// Hint is (type) value.
type Hint struct {
	Type  *Type
	Value Expr
}

// Cast is CAST(value AS type), to a native type.
type Cast struct {
	Value Expr
	Type  *Type
}

// Binary is arithmetic. Op is one of + - * / %.
type Binary struct {
	Op          byte
	Left, Right Expr
}

// Negate is -value, where value is not a number constant.
type Negate struct{ Value Expr }

// Column names a column.
type Column struct{ Name string }

// Field is value.name.
type Field struct {
	Of   Expr
	Name string
}

// Element is value[key]. Key is a term.
type Element struct{ Of, Key Expr }

// Slice is value[from..to]. One of the terms From and To may be nil.
type Slice struct{ Of, From, To Expr }

// CountRows is COUNT(*). COUNT(1) is a Call.
type CountRows struct{}

// CellInfo is WRITETIME(c), MAXWRITETIME(c) or TTL(c).
type CellInfo struct {
	Function string // "writetime", "maxwritetime" or "ttl"
	Of       Expr   // a Column, or a Field, Element or Slice of one
}

func (*Literal) expr()   {}
func (*Marker) expr()    {}
func (*List) expr()      {}
func (*Set) expr()       {}
func (*Map) expr()       {}
func (*UserValue) expr() {}
func (*Tuple) expr()     {}
func (*Call) expr()      {}
func (*Hint) expr()      {}
func (*Cast) expr()      {}
func (*Binary) expr()    {}
func (*Negate) expr()    {}
func (*Column) expr()    {}
func (*Field) expr()     {}
func (*Element) expr()   {}
func (*Slice) expr()     {}
func (*CountRows) expr() {}
func (*CellInfo) expr()  {}
