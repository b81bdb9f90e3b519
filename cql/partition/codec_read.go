package partition

import "flotilla/api/token"

// Reads and their answers, format 1.
//
//	read      | consistency | table | flags: 1 | key: bytes | token: 8 | span: 16? | [slice] | [predicate] |
//	          | [output] | [fold] | after: position? | nearest? | limit | limit per partition |
//	nearest   | column | vector: bytes | count |
//	slice     | start: bytes | end: bytes |
//	fold      | kind: 1 | output |
//	position  | key: bytes | clustering: bytes | partition done: 1 | partition rows |
//	page      | count | rows: bytes | has next: 1 | next: position? |
const (
	isReverse = 1 << iota
	isDistinct
	hasSpan
	hasAfter
	hasNearest
	allReadFlags = 1<<iota - 1
)

// AppendRead appends r to dst.
func AppendRead(dst []byte, r *Read) []byte {
	flags := flag(r.Reverse, isReverse) | flag(r.Distinct, isDistinct) |
		flag(r.Span != token.Span{}, hasSpan) | flag(r.After != nil, hasAfter) | flag(r.Nearest != nil, hasNearest)
	dst = append(appendTable(appendNumber(dst, r.Consistency), r.Table), flags)
	dst = appendFixed(appendBytes(dst, r.Key), r.Token)
	if flags&hasSpan != 0 {
		dst = appendFixed(appendFixed(dst, r.Span.Start), r.Span.End)
	}
	dst = appendNumber(dst, len(r.Slices))
	for _, slice := range r.Slices {
		dst = appendBytes(appendBytes(dst, slice.Start), slice.End)
	}
	dst = appendOutputs(appendPredicates(dst, r.Filters), r.Outputs)
	dst = appendNumber(dst, len(r.Folds))
	for _, fold := range r.Folds {
		dst = appendNumber(append(dst, byte(fold.Kind)), max(fold.Output, 0))
	}
	if r.After != nil {
		dst = AppendPosition(dst, r.After)
	}
	if r.Nearest != nil {
		dst = appendNearest(dst, r.Nearest)
	}
	return appendNumber(appendNumber(dst, r.Limit), r.PerPartitionLimit)
}

// DecodeRead reads what AppendRead wrote into r, which then borrows from src.
func DecodeRead(src []byte, r *Read) (rest []byte, err error) {
	d := &decoder{rest: src}
	r.Consistency, r.Table = Consistency(d.number(uint64(LocalOne))), d.table()
	flags := d.byte(allReadFlags)
	r.Reverse, r.Distinct = flags&isReverse != 0, flags&isDistinct != 0
	r.Key, r.Token, r.Span = d.bytes(), d.token(), token.Span{}
	if flags&hasSpan != 0 {
		r.Span = token.Span{Start: d.token(), End: d.token()}
	}
	r.Slices = resize(d, r.Slices)
	for i := range r.Slices {
		r.Slices[i] = Slice{d.bytes(), d.bytes()}
	}
	r.Filters, r.Outputs, r.Folds = d.predicates(r.Filters), d.outputs(r.Outputs), resize(d, r.Folds)
	for i := range r.Folds {
		r.Folds[i] = Fold{FoldKind(d.byte(byte(First))), d.int()}
	}
	if r.After = optional(flags&hasAfter != 0, r.After); r.After != nil {
		d.position(r.After)
	}
	if r.Nearest = optional(flags&hasNearest != 0, r.Nearest); r.Nearest != nil {
		d.nearest(r.Nearest)
	}
	r.Limit, r.PerPartitionLimit = d.int(), d.int()
	return d.finish()
}

// AppendPosition appends p to dst.
func AppendPosition(dst []byte, p *Position) []byte {
	dst = appendBytes(appendBytes(dst, p.Key), p.Clustering)
	return appendNumber(append(dst, flag(p.PartitionDone, 1)), p.PartitionRows)
}

// DecodePosition reads what AppendPosition wrote into p, which then borrows from src.
func DecodePosition(src []byte, p *Position) (rest []byte, err error) {
	d := &decoder{rest: src}
	d.position(p)
	return d.finish()
}

func (d *decoder) position(p *Position) {
	*p = Position{Key: d.bytes(), Clustering: d.bytes(), PartitionDone: d.byte(1) == 1, PartitionRows: d.int()}
}

// AppendPage appends p to dst.
func AppendPage(dst []byte, p *Page) []byte {
	dst = appendBytes(appendNumber(dst, p.Count), p.Rows)
	if p.Next == nil {
		return append(dst, 0)
	}
	return AppendPosition(append(dst, 1), p.Next)
}

// DecodePage reads what AppendPage wrote into p, which then borrows from src.
func DecodePage(src []byte, p *Page) (rest []byte, err error) {
	d := &decoder{rest: src}
	d.page(p)
	return d.finish()
}

func (d *decoder) page(p *Page) {
	p.Count, p.Rows = d.int(), d.bytes()
	if p.Next = optional(d.byte(1) == 1, p.Next); p.Next != nil {
		d.position(p.Next)
	}
}
