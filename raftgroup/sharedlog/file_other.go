//go:build !linux

package sharedlog

import "os"

type dataFile struct{ *os.File }

type segmentFile struct{ dataFile }
