package native

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"flotilla/api/bytepool"
	"flotilla/cql/cqlerr"
)

// From version 5, frames travel in segments: several whole ones in a self-contained segment, or a large one cut
// into several others. Numbers are little-endian, and the header's fields are counted in bits.
//
//	| length: 17 | self-contained: 1 | zero: 6 |                    CRC-24 | payload | CRC-32 |
//	| length: 17 | plain length: 17 | self-contained: 1 | zero: 5 | CRC-24 | payload | CRC-32 |  with lz4
//
// A plain length of zero means that the payload was left as it is.
const (
	lengthBits      = 17
	maxPayloadBytes = 1<<lengthBits - 1
	crc24Bytes      = 3
	crc32Bytes      = 4
)

type segmentFormat struct{ compressed bool }

func (f segmentFormat) fieldBytes() int {
	if f.compressed {
		return 5
	}
	return 3
}

var payloadSeed = crc32.ChecksumIEEE([]byte{0xFA, 0x2D, 0x55, 0xCA})

func payloadChecksum(payload []byte) uint32 {
	return crc32.Update(payloadSeed, crc32.IEEETable, payload)
}

func headerChecksum(fields []byte) uint64 {
	const initial, polynomial = 0x875060, 0x1974F0B
	crc := uint64(initial)
	for _, b := range fields {
		crc ^= uint64(b) << 16
		for range 8 {
			if crc <<= 1; crc&(1<<24) != 0 {
				crc ^= polynomial
			}
		}
	}
	return crc
}

func littleEndian(b []byte) (n uint64) {
	for i := range b {
		n |= uint64(b[i]) << (8 * i)
	}
	return n
}

func putLittleEndian(b []byte, n uint64) {
	for i := range b {
		b[i] = byte(n >> (8 * i))
	}
}

// appendSegments packs whole frames.
func (f segmentFormat) appendSegments(dst, frames []byte) []byte {
	for len(frames) > 0 {
		first, rest := cutFrame(frames)
		if len(first) > maxPayloadBytes {
			for part := range slices.Chunk(first, maxPayloadBytes) {
				dst = f.appendSegment(dst, part, false)
			}
			frames = rest
			continue
		}
		size := len(first)
		for size < len(frames) {
			next, _ := cutFrame(frames[size:])
			if size+len(next) > maxPayloadBytes {
				break
			}
			size += len(next)
		}
		dst, frames = f.appendSegment(dst, frames[:size], true), frames[size:]
	}
	return dst
}

func (f segmentFormat) appendSegment(dst, plain []byte, selfContained bool) []byte {
	start, checksumStart := len(dst), len(dst)+f.fieldBytes()
	dst = append(dst, make([]byte, f.fieldBytes()+crc24Bytes)...)
	payloadStart := len(dst)
	if f.compressed && len(plain) >= minCompressedBytes {
		dst = appendLZ4(dst, plain)
	}
	fields := uint64(len(plain))
	if shrunk := len(dst) - payloadStart; shrunk > 0 && shrunk < len(plain) {
		fields = fields<<lengthBits | uint64(shrunk)
	} else {
		dst = append(dst[:payloadStart], plain...)
	}
	if selfContained && f.compressed {
		fields |= 1 << (2 * lengthBits)
	} else if selfContained {
		fields |= 1 << lengthBits
	}
	putLittleEndian(dst[start:checksumStart], fields)
	putLittleEndian(dst[checksumStart:payloadStart], headerChecksum(dst[start:checksumStart]))
	return binary.LittleEndian.AppendUint32(dst, payloadChecksum(dst[payloadStart:]))
}

// segmentReader yields the payloads of segments as one stream of frames.
type segmentReader struct {
	source *bufio.Reader
	format segmentFormat
	// payload is nil between segments. unread is the rest of it.
	payload *[]byte
	unread  []byte
}

func (r *segmentReader) Read(p []byte) (int, error) {
	if r.payload == nil {
		if err := r.next(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.unread)
	if r.unread = r.unread[n:]; len(r.unread) == 0 {
		bytepool.Put(r.payload)
		r.payload, r.unread = nil, nil
	}
	return n, nil
}

func (r *segmentReader) next() error {
	fieldBytes := r.format.fieldBytes()
	head, err := r.source.Peek(fieldBytes + crc24Bytes)
	if err != nil {
		return err
	}
	if headerChecksum(head[:fieldBytes]) != littleEndian(head[fieldBytes:]) {
		return cqlerr.Protocolf("CRC mismatch in a segment's header: the bytes were damaged on their way, or are no segment")
	}
	fields := littleEndian(head[:fieldBytes])
	length := int(fields & maxPayloadBytes)
	_, _ = r.source.Discard(len(head))

	// The buffer grows as the bytes arrive, so that a bare header costs nothing.
	var payload *[]byte
	for missing := length + crc32Bytes; missing > 0; {
		part, err := r.source.Peek(min(missing, r.source.Size()))
		if err != nil {
			return err
		}
		payload = bytepool.Grow(payload, len(part))
		*payload = append(*payload, part...)
		missing -= len(part)
		_, _ = r.source.Discard(len(part))
	}
	if payloadChecksum((*payload)[:length]) != binary.LittleEndian.Uint32((*payload)[length:]) {
		return cqlerr.Protocolf("CRC mismatch in a segment's payload: the bytes were damaged on their way")
	}
	*payload = (*payload)[:length]

	if plainBytes := int(fields >> lengthBits & maxPayloadBytes); r.format.compressed && plainBytes > 0 {
		plain := bytepool.Get(plainBytes)
		*plain = (*plain)[:plainBytes]
		if !expandLZ4(*plain, *payload) {
			return cqlerr.Protocolf("The segment's payload is not valid lz4")
		}
		bytepool.Put(payload)
		payload = plain
	}
	r.payload, r.unread = payload, *payload
	return nil
}
