package partition

import (
	"encoding/binary"
	"math"
)

// Mutation, format 1. The Raft log stores it, so a change here needs a new command version.
//
//	mutation   | table | token: 8 | key: bytes | [change] | has check: 1 | check? |
//	change     | origin? | flags and kind: 1 | clustering: bytes | end: bytes? | exact: bytes? | timestamp: 8? | ttl? | expires? | [edit] |
//	origin     | 7: 1 | earlier, zigzag | outlives + 1 |
//	edit       | flag and op: 1 | column | path: bytes? | value: bytes |
//	check      | shows statics: 1 | shows regulars: 1 | [condition] | [output] |
//	condition  | kind: 1 | static: 1 | clustering: bytes | [predicate] |
//	outcome    | rejected: 1 | table and page, if rejected |
//
// A flag tells whether each part marked ? is there. A change with no timestamp has that of the change before
// it, or if it is the first NoTimestamp. Eight-byte numbers are little-endian.
const (
	kindMask     = 0x07
	originMark   = 0x07 // no kind has it
	hasExpiry    = 0x08
	hasEnd       = 0x10
	hasExact     = 0x20
	hasTimestamp = 0x40
	hasTTL       = 0x80
	opMask       = 0x0F
	hasPath      = 0x10
)

// AppendMutation appends m to dst.
func AppendMutation(dst []byte, m *Mutation) []byte {
	dst = appendBytes(appendFixed(appendTable(dst, m.Table), m.Token), m.Key)
	dst = appendNumber(dst, len(m.Changes))
	previous := NoTimestamp
	for i := range m.Changes {
		dst = appendChange(dst, &m.Changes[i], previous)
		previous = m.Changes[i].Timestamp
	}
	if m.Check == nil {
		return append(dst, 0)
	}
	dst = append(dst, 1, flag(m.Check.ShowsStatics, 1), flag(m.Check.ShowsRegulars, 1))
	dst = appendNumber(dst, len(m.Check.Conditions))
	for _, c := range m.Check.Conditions {
		dst = appendBytes(append(dst, byte(c.Kind), flag(c.Static, 1)), c.Clustering)
		dst = appendPredicates(dst, c.Predicates)
	}
	return appendOutputs(dst, m.Check.Outputs)
}

func appendChange(dst []byte, c *Change, previous Micros) []byte {
	if c.Origin != (Origin{}) {
		dst = binary.AppendVarint(append(dst, originMark), int64(c.Origin.Earlier))
		dst = appendNumber(dst, uint64(c.Origin.OutlivesSeconds+1))
	}
	head := byte(c.Kind) | flag(c.End != nil, hasEnd) | flag(c.Exact != nil, hasExact) |
		flag(c.Timestamp != previous, hasTimestamp) | flag(c.TTLSeconds != 0, hasTTL) | flag(c.ExpiresSeconds != 0, hasExpiry)
	dst = appendBytes(append(dst, head), c.Clustering)
	if head&hasEnd != 0 {
		dst = appendBytes(dst, c.End)
	}
	if head&hasExact != 0 {
		dst = appendBytes(dst, c.Exact)
	}
	if head&hasTimestamp != 0 {
		dst = appendFixed(dst, c.Timestamp)
	}
	if head&hasTTL != 0 {
		dst = appendNumber(dst, uint32(c.TTLSeconds))
	}
	if head&hasExpiry != 0 {
		dst = appendNumber(dst, uint64(c.ExpiresSeconds))
	}
	dst = appendNumber(dst, len(c.Edits))
	for i := range c.Edits {
		edit := &c.Edits[i]
		dst = appendNumber(append(dst, byte(edit.Op)|flag(edit.Path != nil, hasPath)), edit.Column)
		if edit.Path != nil {
			dst = appendBytes(dst, edit.Path)
		}
		dst = appendBytes(dst, edit.Value)
	}
	return dst
}

// DecodeMutation reads what AppendMutation wrote into m, which then borrows from src.
func DecodeMutation(src []byte, m *Mutation) (rest []byte, err error) {
	d := &decoder{rest: src}
	m.Table, m.Token, m.Key = d.table(), d.token(), d.bytes()
	m.Changes = resize(d, m.Changes)
	previous := NoTimestamp
	for i := range m.Changes {
		d.change(&m.Changes[i], previous)
		previous = m.Changes[i].Timestamp
	}
	if m.Check = optional(d.byte(1) == 1, m.Check); m.Check != nil {
		m.Check.ShowsStatics = d.byte(1) == 1
		m.Check.ShowsRegulars = d.byte(1) == 1
		m.Check.Conditions = resize(d, m.Check.Conditions)
		for i := range m.Check.Conditions {
			c := &m.Check.Conditions[i]
			c.Kind, c.Static, c.Clustering = ConditionKind(d.byte(byte(IfNotExists))), d.byte(1) == 1, d.bytes()
			c.Predicates = d.predicates(c.Predicates)
		}
		m.Check.Outputs = d.outputs(m.Check.Outputs)
	}
	return d.finish()
}

func (d *decoder) change(c *Change, previous Micros) {
	head := d.byte(math.MaxUint8)
	var origin Origin
	if head == originMark {
		zigzag := d.number(math.MaxUint64)
		origin = Origin{Micros(zigzag>>1) ^ -Micros(zigzag&1), int64(d.number(math.MaxInt64)) - 1}
		head = d.byte(math.MaxUint8)
	}
	*c = Change{Kind: ChangeKind(head & kindMask), Clustering: d.bytes(), Timestamp: previous, Origin: origin, Edits: c.Edits}
	d.require(c.Kind <= DeletePartition)
	if head&hasEnd != 0 {
		c.End = d.bytes()
	}
	if head&hasExact != 0 {
		c.Exact = d.bytes()
	}
	if head&hasTimestamp != 0 {
		c.Timestamp = Micros(d.fixed())
	}
	if head&hasTTL != 0 {
		c.TTLSeconds = int32(d.number(math.MaxUint32))
	}
	if head&hasExpiry != 0 {
		c.ExpiresSeconds = int64(d.number(math.MaxInt64))
	}
	c.Edits = resize(d, c.Edits)
	for i := range c.Edits {
		edit, head := &c.Edits[i], d.byte(hasPath|opMask)
		edit.Op, edit.Column, edit.Path = EditOp(head&opMask), d.column(), nil
		d.require(edit.Op <= Increment)
		if head&hasPath != 0 {
			edit.Path = d.bytes()
		}
		edit.Value = d.bytes()
	}
}

// AppendOutcome appends o to dst.
func AppendOutcome(dst []byte, o *Outcome) []byte {
	if !o.Rejected {
		return append(dst, 0)
	}
	return AppendPage(appendTable(append(dst, 1), o.Table), &o.Current)
}

// DecodeOutcome reads what AppendOutcome wrote into o, which then borrows from src.
func DecodeOutcome(src []byte, o *Outcome) (rest []byte, err error) {
	d := &decoder{rest: src}
	if *o = (Outcome{Rejected: d.byte(1) == 1}); o.Rejected {
		o.Table = d.table()
		d.page(&o.Current)
	}
	return d.finish()
}
