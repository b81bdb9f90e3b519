package node

import (
	"context"
	"math"
	"runtime"
	"runtime/metrics"
	"time"

	"flotilla/api/flotillav1"
)

var processStart = time.Now()

func (s adminService) Info(ctx context.Context, _ *flotillav1.InfoRequest) (*flotillav1.InfoResponse, error) {
	n := s.node
	cluster, err := s.Status(ctx, nil)
	if err != nil {
		return nil, err
	}
	var own *flotillav1.NodeStatus
	for _, node := range cluster.Nodes {
		if node.HostId == string(n.self) {
			own = node
		}
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	load, store := n.load(), n.store.Stats()
	return &flotillav1.InfoResponse{
		Node: own, Drained: n.Draining(), Replicas: int32(len(load.Replicas)),
		StartedUnixSeconds: processStart.Unix(), UptimeMillis: time.Since(processStart).Milliseconds(),
		HeapBytes: int64(memory.HeapAlloc), HeapGoalBytes: int64(memory.NextGC),
		BufferBytes: store.BufferBytes, BufferLimitBytes: store.BudgetBytes, LogBytes: n.host.Stats().LogBytes,
	}, nil
}

func (adminService) GarbageCollection(context.Context, *flotillav1.GarbageCollectionRequest) (*flotillav1.GarbageCollectionResponse, error) {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	response := &flotillav1.GarbageCollectionResponse{
		IntervalMillis: time.Since(processStart).Milliseconds(), Collections: int64(memory.NumGC),
		TotalPauseMillis: float64(memory.PauseTotalNs) / 1e6, ReclaimedBytes: int64(memory.TotalAlloc - memory.HeapAlloc),
	}
	sample := []metrics.Sample{{Name: "/sched/pauses/total/gc:seconds"}}
	metrics.Read(sample)
	pauses := sample[0].Value.Float64Histogram()
	var count, sum, squares float64
	for i, inBucket := range pauses.Counts {
		if n, millis := float64(inBucket), 1000*max(pauses.Buckets[i], 0); n > 0 {
			count, sum, squares = count+n, sum+n*millis, squares+n*millis*millis
			response.MaxPauseMillis = millis
		}
	}
	if count > 0 {
		response.PauseDeviationMillis = math.Sqrt(max(squares/count-sum*sum/count/count, 0))
	}
	return response, nil
}
