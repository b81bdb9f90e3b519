package sharedlog

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"flotilla/api/disk"
)

const (
	segmentNameFormat = "%016x-%016x.log"
	unfinishedName    = "unfinished"
	// One spare is about to be used. The other is the reserve for elections and for writes already admitted.
	wantedSpares    = 2
	spareRetryDelay = 250 * time.Millisecond
	// A new log starts with a small segment and no spares, so that the first elections do not queue behind zeros.
	firstSegmentDivisor = 8
	firstSpareDelay     = time.Second
	// Unless it is needed soon, a spare is written in steps. All at once it holds up the log's syncs for 20 ms or more.
	spareStepBytes = 512 << 10
	spareStepDelay = 10 * time.Millisecond
)

type segment struct {
	path           string
	sequence, salt uint64
	size           int64 // preallocated
	file           File
	start          Offset
}

func (s *segment) fileOffset(offset Offset) int64 { return fileHeaderBytes + int64(offset-s.start) }

func (s *segment) readEntry(at slot) (Entry, error) {
	data := make([]byte, at.size)
	if _, err := s.file.ReadAt(data, s.fileOffset(at.offset)); err != nil {
		return Entry{}, fmt.Errorf("%s: %w: %w", s.path, ErrDamaged, err)
	}
	r, err := parseRecord(data)
	if err != nil {
		return Entry{}, fmt.Errorf("%s: %w", s.path, err)
	}
	return r.Entry, nil
}

func (l *Log) openFile(path string, flags int) (File, error) {
	opened, err := os.OpenFile(path, os.O_RDWR|flags, 0o640)
	if err != nil {
		return nil, err
	}
	var file File = segmentFile{dataFile{opened}}
	if flags&os.O_CREATE != 0 { // writes that allocate blocks may wait for the disk
		file = dataFile{opened}
	}
	if l.options.WrapFile != nil {
		file = l.options.WrapFile(path, file)
	}
	return file, nil
}

func (l *Log) lacksSpares(wanted int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.spares) < wanted
}

func (l *Log) keepSpares() {
	due := time.After(firstSpareDelay)
	for {
		select {
		case <-l.needSpare:
		case <-due:
		case <-l.closing:
			return
		}
		var err error
		for err == nil && l.lacksSpares(wantedSpares) {
			err = l.createSpare(l.options.SegmentBytes)
		}
		l.full.Store(err != nil)
		if due = nil; err != nil {
			due = time.After(spareRetryDelay)
		}
	}
}

// createSpare writes zeros rather than calling fallocate, which leaves extents that each sync must journal.
func (l *Log) createSpare(size int64) error {
	path := filepath.Join(l.options.Dir, unfinishedName)
	file, err := l.openFile(path, os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	// Small writes keep the page cache's folios small: a sync writes a dirty folio whole.
	zeros := make([]byte, 16<<10)
	for offset := int64(0); offset < size && err == nil; offset += int64(len(zeros)) {
		if offset%spareStepBytes == 0 && offset > 0 && !l.lacksSpares(1) {
			err = file.Sync()
			time.Sleep(spareStepDelay)
		}
		if err == nil {
			_, err = file.WriteAt(zeros[:min(int64(len(zeros)), size-offset)], offset)
		}
	}
	if err == nil {
		_, err = file.WriteAt(fileHeader(size), 0)
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return l.adoptSpare(path, size)
}

// adoptSpare renames a new or retired file to come after every other. The new salt voids what it holds.
func (l *Log) adoptSpare(path string, size int64) error {
	l.sparesMu.Lock()
	defer l.sparesMu.Unlock()
	var salt [8]byte
	_, _ = rand.Read(salt[:]) // never fails
	s := &segment{sequence: l.nextSequence, salt: le.Uint64(salt[:]), size: size}
	s.path = filepath.Join(l.options.Dir, fmt.Sprintf(segmentNameFormat, s.sequence, s.salt))
	err := os.Rename(path, s.path)
	if err != nil {
		return err
	}
	if err = disk.SyncDir(l.options.Dir); err == nil {
		s.file, err = l.openFile(s.path, 0)
	}
	if err != nil {
		return errors.Join(err, os.Remove(s.path))
	}
	l.nextSequence++
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spares = append(l.spares, s)
	return nil
}
