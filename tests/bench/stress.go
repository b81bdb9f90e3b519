package main

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"flotilla/tests/bench/stress"
)

func measureStress(ctx context.Context, s settings) error {
	listen, err := netip.ParseAddr(s.listen)
	if err != nil {
		return fmt.Errorf("-listen: %w", err)
	}
	where := stress.Settings{
		Binary: s.binary, DataParent: s.dataParent, Listen: listen, Phase: s.pace.Duration,
		MemoryBytes: func(pid int) int64 { return processes{pid}.memoryBytes() },
	}
	for name := range strings.SplitSeq(s.mode, ",") {
		if stress.Scenarios[name] == nil {
			return fmt.Errorf("no mode is called %q: see -help", name)
		}
		if err := stress.Run(ctx, name, where, os.Stdout); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		fmt.Println()
	}
	return nil
}
