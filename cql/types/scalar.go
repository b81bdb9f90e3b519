package types

import (
	"encoding/binary"
	"math"
	"math/big"

	"github.com/cockroachdb/apd/v3"
)

// EncodeBoolean returns a boolean.
func EncodeBoolean(v bool) []byte {
	if v {
		return []byte{1}
	}
	return []byte{0}
}

// EncodeSmallint returns a smallint.
func EncodeSmallint(v int16) []byte {
	return binary.BigEndian.AppendUint16(make([]byte, 0, 2), uint16(v))
}

// EncodeInt returns an int.
func EncodeInt(v int32) []byte { return binary.BigEndian.AppendUint32(make([]byte, 0, 4), uint32(v)) }

// EncodeBigint returns a bigint, a counter, a timestamp (milliseconds) or a time (nanoseconds).
func EncodeBigint(v int64) []byte {
	return binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(v))
}

// EncodeFloat returns a float.
func EncodeFloat(v float32) []byte { return EncodeInt(int32(math.Float32bits(v))) }

// EncodeDouble returns a double.
func EncodeDouble(v float64) []byte { return EncodeBigint(int64(math.Float64bits(v))) }

// EncodeDate returns a date.
func EncodeDate(daysSinceEpoch int32) []byte { return EncodeInt(daysSinceEpoch ^ math.MinInt32) }

// EncodeText returns a text, which is never null.
func EncodeText(v string) []byte { return append([]byte{}, v...) }

// EncodeInteger returns v as a value of an integer type, dropping the high bytes that do not fit.
func (t *Type) EncodeInteger(v int64) []byte {
	if t.Kind == KindVarint {
		return trimVarint(EncodeBigint(v))
	}
	return EncodeBigint(v)[8-t.width():]
}

// EncodeVarint returns a varint: two's complement, in the fewest bytes.
func EncodeVarint(v *big.Int) []byte {
	value := make([]byte, v.BitLen()/8+1)
	if v.Sign() < 0 {
		invert(new(big.Int).Not(v).FillBytes(value))
	} else {
		v.FillBytes(value)
	}
	return trimVarint(value)
}

// EncodeDecimal returns a finite number as a decimal: | scale: 4 | unscaled varint |.
func EncodeDecimal(v *apd.Decimal) []byte {
	unscaled := v.Coeff.MathBigInt()
	if v.Negative {
		unscaled.Neg(unscaled)
	}
	return append(EncodeInt(-v.Exponent), EncodeVarint(unscaled)...)
}

// DecodeBoolean reads a boolean. Like every decoder here, it reads null and the empty value as zero.
func DecodeBoolean(value []byte) bool { return len(value) > 0 && value[0] != 0 }

// DecodeInteger reads a signed integer of up to 8 bytes: tinyint to bigint, counter, timestamp or time.
func DecodeInteger(value []byte) int64 {
	switch len(value) {
	case 0:
		return 0
	case 4:
		return int64(int32(binary.BigEndian.Uint32(value)))
	case 8:
		return int64(binary.BigEndian.Uint64(value))
	}
	v := int64(int8(value[0]))
	for _, b := range value[1:] {
		v = v<<8 | int64(b)
	}
	return v
}

// DecodeInt reads an int.
func DecodeInt(value []byte) int32 { return int32(DecodeInteger(value)) }

// DecodeBigint reads a bigint.
func DecodeBigint(value []byte) int64 { return DecodeInteger(value) }

// DecodeFloat reads a float.
func DecodeFloat(value []byte) float32 { return math.Float32frombits(uint32(DecodeInteger(value))) }

// DecodeDouble reads a double.
func DecodeDouble(value []byte) float64 { return math.Float64frombits(uint64(DecodeInteger(value))) }

// DecodeDate reads a date.
func DecodeDate(value []byte) (daysSinceEpoch int32) {
	if len(value) == 0 {
		return 0
	}
	return DecodeInt(value) ^ math.MinInt32
}

// DecodeVarint reads a value of any integer type.
func DecodeVarint(value []byte) *big.Int {
	if len(value) <= 8 {
		return big.NewInt(DecodeInteger(value))
	}
	v := new(big.Int).SetBytes(value)
	if isNegative(value) {
		v.Sub(v, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
	}
	return v
}

// DecodeDecimal reads a decimal.
func DecodeDecimal(value []byte) *apd.Decimal {
	if len(value) == 0 {
		return new(apd.Decimal)
	}
	exponent, unscaled := -DecodeInt(value[:4]), value[4:]
	if len(unscaled) < 8 {
		return apd.New(DecodeInteger(unscaled), exponent)
	}
	return apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(DecodeVarint(unscaled)), exponent)
}

// decimalDigits returns the digits of a decimal's magnitude, and the power of ten that they are scaled by.
func decimalDigits(value []byte) (digits string, exponent int64) {
	d := DecodeDecimal(value)
	return d.Coeff.String(), int64(d.Exponent)
}

func isNegative(varint []byte) bool { return varint[0] >= 0x80 }

// trimVarint drops leading bytes that only repeat the sign.
func trimVarint(varint []byte) []byte {
	for len(varint) > 1 && int8(varint[0]) == int8(varint[1])>>7 {
		varint = varint[1:]
	}
	return varint
}

func invert(data []byte) {
	for i := range data {
		data[i] = ^data[i]
	}
}
