package sharedlog

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
)

// Segment file, format 1, named SEQUENCE-SALT.log. Integers are little-endian and checksums are CRC-32C.
//
//	file:   | "FLOG" | format: 4 | least length: 8 | checksum: 4 | frame | frame | ... | stale bytes |
//	frame:  | salt: 8 | length: 4 | checksum of the records: 4 | record | record | ... |
//	record: | checksum of the rest: 4 | kind: 1 | type: 1 | group: 8 | index: 8 | term: 8 | length: 4 | data |
//
// A frame is one write and one sync, and is recovered whole or not at all. The salt is drawn afresh each time a
// file is used, so neither its former contents nor a user's data can pass for a frame.
const (
	magic             = "FLOG"
	formatVersion     = 1
	fileHeaderBytes   = 20
	frameHeaderBytes  = 16
	recordHeaderBytes = 34
)

type recordKind uint8

const (
	kindEntry    recordKind = iota + 1 // the group's next entry
	kindTruncate                       // entries from index on are void
	kindReset                          // all entries are void, and the next follows (index, term)
	kindCompact                        // entries up to (index, term) are no longer needed
	kindDrop                           // the group has no log
	kindSeal                           // nothing; it proves that the frame before was synced
	kindLink                           // the log goes on in the next segment
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func fileHeader(size int64) []byte {
	header := le.AppendUint64(le.AppendUint32([]byte(magic), formatVersion), uint64(size))
	return le.AppendUint32(header, checksum(header))
}

func parseFileHeader(file []byte) (size int64, err error) {
	if len(file) < fileHeaderBytes || le.Uint32(file[16:]) != checksum(file[:16]) {
		return 0, fmt.Errorf("%w: bad file header", ErrDamaged)
	}
	if version := le.Uint32(file[4:]); version != formatVersion {
		return 0, fmt.Errorf("log format %d is unknown to this release, which reads format %d", version, formatVersion)
	}
	if size = int64(le.Uint64(file[8:])); int64(len(file)) < size {
		return 0, fmt.Errorf("%w: %d of %d bytes are left", ErrDamaged, len(file), size)
	}
	return size, nil
}

// finishFrame fills in the header, for which frame begins with room.
func finishFrame(frame []byte, salt uint64) {
	records := frame[frameHeaderBytes:]
	le.PutUint64(frame, salt)
	le.PutUint32(frame[8:], uint32(len(records)))
	le.PutUint32(frame[12:], checksum(records))
}

// parseFrame returns the records of the frame at the start of data, or nil if there is no whole frame.
func parseFrame(data []byte, salt uint64) []byte {
	if len(data) < frameHeaderBytes || le.Uint64(data) != salt {
		return nil
	}
	length, rest := int(le.Uint32(data[8:])), data[frameHeaderBytes:]
	if length == 0 || length > len(rest) || le.Uint32(data[12:]) != checksum(rest[:length]) {
		return nil
	}
	return rest[:length]
}

// holdsFrame tells whether a frame, whole or not, begins anywhere in data.
func holdsFrame(data []byte, salt uint64) bool {
	return bytes.Contains(data, le.AppendUint64(nil, salt))
}

type record struct {
	kind  recordKind
	group uint64
	Entry
}

func (r record) size() int { return recordHeaderBytes + len(r.Data) }

func (r record) appendTo(buf []byte) []byte {
	start := len(buf)
	buf = append(buf, 0, 0, 0, 0, byte(r.kind), r.Type)
	buf = le.AppendUint64(buf, r.group)
	buf = le.AppendUint64(buf, r.Index)
	buf = le.AppendUint64(buf, r.Term)
	buf = le.AppendUint32(buf, uint32(len(r.Data)))
	buf = append(buf, r.Data...)
	le.PutUint32(buf[start:], checksum(buf[start+4:]))
	return buf
}

func parseRecord(data []byte) (record, error) {
	if len(data) >= recordHeaderBytes {
		end := recordHeaderBytes + int(le.Uint32(data[30:]))
		if end <= len(data) && le.Uint32(data) == checksum(data[4:end]) {
			return record{recordKind(data[4]), le.Uint64(data[6:]), Entry{
				Index: le.Uint64(data[14:]), Term: le.Uint64(data[22:]), Type: data[5], Data: data[recordHeaderBytes:end],
			}}, nil
		}
	}
	return record{}, fmt.Errorf("%w: a record fails its checksum", ErrDamaged)
}
