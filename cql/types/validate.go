package types

import (
	"math"
	"slices"
	"unicode/utf8"

	"flotilla/cql/cqlerr"
)

// MaxComputedBytes bounds a value that is made from a shorter text or value. It is above what the largest stored
// value prints as.
const MaxComputedBytes = 64 << 20

// ErrTooLarge refuses a value over MaxComputedBytes.
var ErrTooLarge = cqlerr.Invalidf("A computed value or row is larger than the limit of %d MiB", MaxComputedBytes>>20)

// Validate checks that value is one of t. Null always is.
func (t *Type) Validate(value []byte) error {
	_, err := t.check(value)
	return err
}

// Normalize validates a value, then sorts the sets and maps in it and drops their duplicates. It returns value
// itself when there is nothing to change.
func (t *Type) Normalize(value []byte) ([]byte, error) {
	ordered, err := t.check(value)
	switch {
	case err != nil:
		return nil, err
	case ordered:
		return value, nil
	}
	return t.reorder(value), nil
}

func (t *Type) reorder(value []byte) []byte {
	if t.isScalar() || len(value) == 0 {
		return value
	}
	parts := t.Split(nil, value)
	for i, part := range parts {
		parts[i] = t.partType(i).reorder(part)
	}
	return t.Join(parts)
}

// check validates a value, and reports whether all its sets and maps are in order.
func (t *Type) check(value []byte) (ordered bool, err error) {
	if value == nil {
		return true, nil
	}
	if t.isScalar() {
		return true, t.checkScalar(value)
	}
	ordered = true
	var lastKey []byte
	r := t.readParts(value)
	for i := 0; ; i++ {
		part, ok := r.next()
		if !ok {
			break
		}
		if part == nil && !t.hasFields() {
			return false, t.nullElementError()
		}
		partOrdered, err := t.partType(i).check(part)
		if err != nil {
			return false, err
		}
		ordered = ordered && partOrdered
		if ordered && t.isSorted() && i%len(t.Params) == 0 {
			ordered, lastKey = t.Params[0].Compare(lastKey, part) < 0, part
		}
	}
	if r.broken {
		return false, cqlerr.Invalidf("Not enough bytes to read a value of type %s", t)
	}
	if len(r.rest) > 0 {
		return false, cqlerr.Invalidf("Unexpected %d extraneous bytes after a value of type %s", len(r.rest), t)
	}
	return ordered, nil
}

func (t *Type) nullElementError() error {
	return cqlerr.Invalidf("A value of type %s cannot hold a null element: leave the element out", t)
}

// allowsEmpty reports whether a scalar has the empty value, as those do that are as old as Thrift.
func (t *Type) allowsEmpty() bool {
	switch t.Kind {
	case KindTinyint, KindSmallint, KindDate, KindTime, KindDuration:
		return false
	}
	return true
}

func (t *Type) checkScalar(value []byte) error {
	if len(value) == 0 && t.allowsEmpty() {
		return nil
	}
	if width := t.width(); width > 0 && len(value) != width {
		return cqlerr.Invalidf("Expected %d bytes for a value of type %s, but got %d", width, t, len(value))
	}
	if t.IsNumber() && len(value) > maxNumberBytes {
		return cqlerr.Invalidf("A value of type %s has %d bytes, more than the limit of %d", t, len(value), maxNumberBytes)
	}
	switch t.Kind {
	case KindASCII:
		if i := slices.IndexFunc(value, func(b byte) bool { return b >= utf8.RuneSelf }); i >= 0 {
			return cqlerr.Invalidf("Invalid ASCII character at byte %d: use the type text for other characters", i)
		}
	case KindText:
		if !utf8.Valid(value) {
			return cqlerr.Invalidf("A text value is not valid UTF-8: use the type blob for arbitrary bytes")
		}
	case KindInet:
		if len(value) != 4 && len(value) != 16 {
			return cqlerr.Invalidf("Expected 4 or 16 bytes for a value of type inet, but got %d", len(value))
		}
	case KindTimeUUID:
		if version := value[6] >> 4; version != 1 {
			return cqlerr.Invalidf("A timeuuid must be a version 1 UUID, but this has version %d", version)
		}
	case KindDecimal:
		if len(value) < 5 {
			return cqlerr.Invalidf("Expected at least 5 bytes for a value of type decimal, but got %d", len(value))
		}
		if DecodeInt(value[:4]) == math.MinInt32 {
			return cqlerr.Invalidf("The exponent of a decimal must be less than 2^31")
		}
	case KindDuration:
		_, err := readPeriod(value)
		return err
	}
	return nil
}
