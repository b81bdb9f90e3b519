package types

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// Format prints a scalar without quotes, as CAST to text does, and any other value as Literal does.
func (t *Type) Format(value []byte) string {
	switch {
	case value == nil:
		return "null"
	case !t.isScalar():
		return t.Literal(value)
	case t.Kind == KindBlob:
		return "0x" + hex.EncodeToString(value)
	case len(value) == 0:
		return ""
	}
	switch t.Kind {
	case KindTinyint, KindSmallint, KindInt, KindBigint, KindCounter:
		return strconv.FormatInt(DecodeInteger(value), 10)
	case KindVarint:
		return DecodeVarint(value).String()
	case KindDecimal:
		return formatDecimal(value)
	case KindFloat:
		return formatFloat(float64(DecodeFloat(value)), 32)
	case KindDouble:
		return formatFloat(DecodeDouble(value), 64)
	case KindBoolean:
		return strconv.FormatBool(DecodeBoolean(value))
	case KindUUID, KindTimeUUID:
		return uuid.UUID(value).String()
	case KindInet:
		return formatInet(value)
	case KindTimestamp:
		return formatTimestamp(value, "T")
	case KindDate:
		return formatDate(value)
	case KindTime:
		return formatTime(value)
	case KindDuration:
		return DecodeDuration(value).String()
	}
	return string(value)
}

// Literal prints a value as CQL.
func (t *Type) Literal(value []byte) string { return string(t.appendLiteral(nil, value)) }

func (t *Type) appendLiteral(dst, value []byte) []byte {
	if value == nil {
		return append(dst, "null"...)
	}
	brackets := "{}"
	switch t.Kind {
	case KindASCII, KindText, KindInet, KindTimestamp, KindDate, KindTime:
		return append(dst, QuoteString(t.Format(value))...)
	case KindList, KindVector:
		brackets = "[]"
	case KindTuple:
		brackets = "()"
	case KindSet, KindMap, KindUDT:
	default:
		if len(value) == 0 && t.Kind != KindBlob {
			return append(dst, "blob_as_"+t.String()+"(0x)"...)
		}
		return append(dst, t.Format(value)...)
	}
	dst = append(dst, brackets[0])
	for i, part := range t.Split(nil, value) {
		dst = append(dst, t.separator(i)...)
		if t.Kind == KindUDT {
			dst = append(dst, QuoteName(t.Fields[i])+": "...)
		}
		dst = t.partType(i).appendLiteral(dst, part)
	}
	return append(dst, brackets[1])
}

// separator returns what stands before a part, in CQL and JSON alike.
func (t *Type) separator(index int) string {
	switch {
	case index == 0:
		return ""
	case t.Kind == KindMap && index%2 == 1:
		return ": "
	}
	return ", "
}

// formatFloat prints as Java does: 0.001, 100.0, 1.0E7.
func formatFloat(v float64, bitSize int) string {
	withPoint := func(digits string) string {
		if strings.Contains(digits, ".") {
			return digits
		}
		return digits + ".0"
	}
	switch magnitude := math.Abs(v); {
	case math.IsNaN(v):
		return "NaN"
	case math.IsInf(v, 1):
		return "Infinity"
	case math.IsInf(v, -1):
		return "-Infinity"
	case v == 0 || 1e-3 <= magnitude && magnitude < 1e7:
		return withPoint(strconv.FormatFloat(v, 'f', -1, bitSize))
	}
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(v, 'e', -1, bitSize), "e")
	return withPoint(digits) + "E" + strconv.Itoa(number(exponent))
}

// formatDecimal prints as Java does. So does apd, but for zeros with many places, which it writes out.
func formatDecimal(value []byte) string {
	d := DecodeDecimal(value)
	if d.IsZero() && d.Exponent < -6 {
		return fmt.Sprintf("0E%d", d.Exponent)
	}
	return d.String()
}

// formatInet prints as Java does, which never shortens an IPv6 address.
func formatInet(value []byte) string {
	if address, _ := netip.AddrFromSlice(value); address.Unmap().Is4() {
		return address.Unmap().String()
	}
	var groups []string
	for group := range slices.Chunk(value, 2) {
		groups = append(groups, strconv.FormatUint(uint64(binary.BigEndian.Uint16(group)), 16))
	}
	return strings.Join(groups, ":")
}
