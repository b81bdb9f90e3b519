package raftgroup

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"math"
	"os"
	"slices"
)

// bbolt's format, version 2, in the machine's byte order. Positions count from their element.
//
//	page:           | id: 8 | kind: 2 | count: 2 | further pages: 4 | elements | keys and values |
//	branch element: | position: 4 | key length: 4 | child page: 8 |
//	leaf element:   | is a bucket: 4 | position: 4 | key length: 4 | value length: 4 |
//	bucket:         | root page, or 0: 8 | sequence: 8 | if 0, a leaf page |
//	free list:      | page: 8 | page: 8 | ...
//	meta:           | magic, version: 8 | page size: 4 | flags: 4 | bucket: 16 | free list: 8 | pages: 8 | transaction: 8 | FNV-1a: 8 |
const (
	boltHeaderBytes  = 16 // of a page, an element and a bucket alike
	boltBranchPage   = 0x01
	boltLeafPage     = 0x02
	boltFreeListPage = 0x10
)

var native = binary.NativeEndian

// checkBolt returns ErrDamaged if the structure of a raft-boltdb file is unsound. On such a file bbolt, Tx.Check
// included, may fault, exhaust memory, overwrite live pages or silently go back one transaction. So this reads the
// bytes itself, all of them, as these files are small. Values have checksums of their own.
func checkBolt(path string) (err error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(content) == 0 {
		return nil
	} else if err != nil {
		return err
	}
	defer func() {
		if flaw := recover(); flaw != nil { // from require, or a length that leads out of bounds
			err = fmt.Errorf("%w: %v", ErrDamaged, flaw)
		}
	}()
	content = slices.Clip(content)
	// A meta lies within one sector, so a crash never tears it.
	meta := boltMeta(content)
	pageBytes := uint64(native.Uint32(meta[8:]))
	if other := boltMeta(content[pageBytes:]); native.Uint64(other[48:]) > native.Uint64(meta[48:]) {
		meta = other
	}
	pages := native.Uint64(meta[40:])
	require(pages*pageBytes <= uint64(len(content)), "the file is cut short")
	f := boltFile{content, pageBytes, make([]bool, pages)}
	f.claim(0)
	f.claim(1)
	f.walkBucket(meta[16:32], true)
	free := f.page(native.Uint64(meta[32:]))
	require(native.Uint16(free[8:]) == boltFreeListPage, "the free list is not one")
	count, ids := uint64(native.Uint16(free[10:])), free[boltHeaderBytes:]
	if count == math.MaxUint16 { // the true count comes first
		count, ids = native.Uint64(ids), ids[8:]
	}
	for i := range count {
		f.claim(native.Uint64(ids[8*i:]))
	}
	require(!slices.Contains(f.claimed, false), "a page is neither used nor free")
	return nil
}

func require(sound bool, flaw string) {
	if !sound {
		panic(flaw)
	}
}

func boltMeta(page []byte) []byte {
	meta, hash := page[boltHeaderBytes:][:64], fnv.New64a()
	hash.Write(meta[:56])
	require(hash.Sum64() == native.Uint64(meta[56:]), "a meta page fails its checksum")
	return meta
}

type boltFile struct {
	content   []byte
	pageBytes uint64
	claimed   []bool
}

func (f boltFile) claim(id uint64) {
	require(!f.claimed[id], "a page is used twice")
	f.claimed[id] = true
}

func (f boltFile) page(id uint64) []byte {
	f.claim(id)
	page := f.content[id*f.pageBytes:]
	require(native.Uint64(page) == id, "a page has the wrong id")
	further := uint64(native.Uint32(page[12:]))
	for i := range further {
		f.claim(id + 1 + i)
	}
	return slices.Clip(page[:(1+further)*f.pageBytes])
}

// Only the top bucket holds buckets, and it holds nothing else.
func (f boltFile) walkBucket(bucket []byte, top bool) {
	root := bucket[boltHeaderBytes:]
	if id := native.Uint64(bucket); id != 0 {
		root = f.page(id)
	}
	f.walk(root, top, new([]byte))
}

// walk visits keys in order, those of branches included, and returns the page's first. previous is the last one visited.
func (f boltFile) walk(page []byte, top bool, previous *[]byte) (first []byte) {
	kind := native.Uint16(page[8:])
	require(kind == boltBranchPage || kind == boltLeafPage, "a page is of the wrong kind")
	visit := func(key []byte) {
		require(len(key) > 0 && bytes.Compare(*previous, key) <= 0, "keys are empty or out of order")
		if *previous = key; first == nil {
			first = key
		}
	}
	for i := range int(native.Uint16(page[10:])) {
		element := page[boltHeaderBytes*(1+i):]
		field := func(n int) uint32 { return native.Uint32(element[4*n:]) }
		if kind == boltBranchPage {
			key := element[field(0):][:field(1)]
			visit(key)
			// A write finds a page in its parent by this key, and lists it a second time if that fails.
			require(bytes.Equal(key, f.walk(f.page(native.Uint64(element[8:])), top, previous)), "a branch misnames its child")
			continue
		}
		data := element[field(1):]
		visit(data[:field(2)])
		if value := slices.Clip(data[field(2):][:field(3)]); top || field(0) != 0 {
			require(top && field(0) == 1 && field(1) > 0, "a bucket is malformed")
			f.walkBucket(value, false)
		}
	}
	return first
}
