package main

import (
	"errors"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
)

// sizeFlag is a number of bytes, given as in 2GiB or 500MB.
type sizeFlag struct {
	bytes *int64
	least int64
}

func (f sizeFlag) Type() string { return "size" }

func (f sizeFlag) String() string {
	if f.bytes == nil {
		return ""
	}
	return humanize.IBytes(uint64(*f.bytes))
}

func (f sizeFlag) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes > math.MaxInt64 {
		return errors.New("give a size such as 2GiB or 500MB")
	}
	if int64(bytes) < f.least {
		return fmt.Errorf("give at least %s, with its unit", humanize.IBytes(uint64(f.least)))
	}
	*f.bytes = int64(bytes)
	return nil
}
