package verbs

import (
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc"

	pb "flotilla/api/flotillav1"
)

// Lines come no faster than this within a step, so that they suit a terminal and a log alike.
const progressEvery = time.Second

// progress shows a long verb's work on standard error. It is for one goroutine.
type progress struct {
	log   io.Writer
	step  string
	shown time.Time
}

func (p *printer) progress() *progress { return &progress{log: p.log} }

// show may be called as often as the caller likes.
func (p *progress) show(now *pb.Progress) {
	if now.GetStep() == "" || now.Step == p.step && time.Since(p.shown) < progressEvery {
		return
	}
	p.step, p.shown = now.Step, time.Now()
	amount := func(n int64) string { return fmt.Sprint(n) }
	if now.Bytes {
		amount = formatBytes
	}
	switch {
	case now.Total > 0:
		fmt.Fprintf(p.log, "%s: %s of %s (%d%%)\n", now.Step, amount(now.Done), amount(now.Total), 100*now.Done/now.Total)
	case now.Done > 0:
		fmt.Fprintf(p.log, "%s: %s\n", now.Step, amount(now.Done))
	default:
		fmt.Fprintln(p.log, now.Step)
	}
}

// follow shows the progress in a stream's messages, and returns the last one, which holds the result.
func follow[M any, P interface {
	*M
	GetProgress() *pb.Progress
}](c *call, stream grpc.ServerStreamingClient[M]) (*M, error) {
	last, shown := new(M), c.progress()
	for {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return last, nil
		} else if err != nil {
			return nil, err
		}
		last = message
		shown.show(P(message).GetProgress())
	}
}
