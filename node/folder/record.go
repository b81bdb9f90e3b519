package folder

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"google.golang.org/protobuf/proto"

	"flotilla/api/disk"
)

// A record is a file that holds one message.
//
//	| CRC-32C of the rest: 4 | format: 1 | protocol buffer |
const (
	recordFormat      = 1
	recordHeaderBytes = 5
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrDamaged means that a record fails its checksum.
var ErrDamaged = errors.New("is damaged")

func encodeRecord(message proto.Message) ([]byte, error) {
	record, err := proto.MarshalOptions{}.MarshalAppend([]byte{4: recordFormat}, message)
	if err != nil {
		return nil, err
	}
	binary.BigEndian.PutUint32(record, crc32.Checksum(record[4:], castagnoli))
	return record, nil
}

// ReadRecord decodes the record at path into message.
func ReadRecord(path string, message proto.Message) error {
	record, err := os.ReadFile(path)
	switch {
	case err != nil:
		return err
	case len(record) < recordHeaderBytes || binary.BigEndian.Uint32(record) != crc32.Checksum(record[4:], castagnoli):
		return fmt.Errorf("%s %w", path, ErrDamaged)
	case record[4] != recordFormat:
		return fmt.Errorf("%s has format %d, which only a newer Flotilla reads", path, record[4])
	}
	return proto.Unmarshal(record[recordHeaderBytes:], message)
}

// WriteRecord durably replaces the record at path. A crash leaves the old record or the new one.
func WriteRecord(path string, message proto.Message) error {
	record, err := encodeRecord(message)
	if err != nil {
		return err
	}
	staged := path + ".new"
	if err = WriteSynced(staged, bytes.NewReader(record)); err != nil {
		return err
	}
	return disk.Rename(staged, path)
}

// WriteSynced writes a file in place, and syncs it.
func WriteSynced(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}
