package node

import (
	"github.com/prometheus/client_golang/prometheus"

	"flotilla/api/disk"
	"flotilla/raftgroup"
)

func newLogSyncs() prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "flotilla_raft_log_sync_seconds", Help: "Time to write and sync one frame of the shared log.",
		Buckets: []float64{.0001, .0002, .0005, .001, .002, .005, .01, .02, .05, .1, .2, .5, 1, 2},
	})
}

func (n *Node) groups() []*raftgroup.Group {
	groups := []*raftgroup.Group{n.metaGroup}
	for _, r := range n.replicas.all() {
		groups = append(groups, r.Group())
	}
	return groups
}

// Metrics returns the node's metrics. They are gathered when they are asked for, from this node alone, and
// none has a series for each range or table.
func (n *Node) Metrics() prometheus.Collector {
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		n.collectMembership(out)
		n.collectRaft(out)
		n.collectStorage(out)
	})
}

// samples writes metrics. Labels are names and values in turn.
type samples chan<- prometheus.Metric

func (s samples) gauge(name, help string, value float64, labels ...string) {
	s.write(prometheus.GaugeValue, name, help, value, labels)
}

func (s samples) counter(name, help string, value float64, labels ...string) {
	s.write(prometheus.CounterValue, name, help, value, labels)
}

func (s samples) write(kind prometheus.ValueType, name, help string, value float64, labels []string) {
	fixed := prometheus.Labels{}
	for i := 0; i < len(labels); i += 2 {
		fixed[labels[i]] = labels[i+1]
	}
	s <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, fixed), kind, value)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (n *Node) collectMembership(out samples) {
	local := n.Local()
	out.gauge("flotilla_node_info", "Always 1. The labels describe this node.", 1,
		"cluster_name", n.ClusterName(), "host_id", local.ID.String(), "datacenter", local.Datacenter, "rack", local.Rack)
	out.gauge("flotilla_ready", "1 once this node has caught up.", oneIf(n.CaughtUp()))
	nodes := map[string]float64{"up": 0, "down": 0}
	for _, member := range n.Members() {
		nodes["up"] += oneIf(member.Up)
		nodes["down"] += oneIf(!member.Up)
	}
	for state, count := range nodes {
		out.gauge("flotilla_nodes", "Members of the cluster, by whether this node reaches them.", count, "state", state)
	}
}

func (n *Node) collectRaft(out samples) {
	var led, leaderless, rebuilding float64
	var applyLag uint64
	followerLag := map[raftgroup.NodeID]uint64{}
	groups := n.groups()
	for _, group := range groups {
		status := group.Status()
		led += oneIf(status.Leader == n.self)
		leaderless += oneIf(status.Leader == "")
		rebuilding += oneIf(status.Rebuilding)
		applyLag = max(applyLag, status.Commit-status.Applied)
		for _, member := range status.Members {
			if lag, known := lagOf(status, member); known {
				followerLag[member.ID] = max(followerLag[member.ID], lag)
			}
		}
	}
	out.gauge("flotilla_raft_groups", "Raft groups with a replica here: the ranges and the metadata.", float64(len(groups)))
	out.gauge("flotilla_raft_groups_led", "Groups that this node leads.", led)
	out.gauge("flotilla_raft_groups_leaderless", "Groups whose replica here knows no leader.", leaderless)
	out.gauge("flotilla_raft_groups_rebuilding", "Groups whose replica here is being rebuilt after damage.", rebuilding)
	out.gauge("flotilla_raft_apply_lag_entries", "The most committed entries that a replica here has yet to apply.", float64(applyLag))
	for _, member := range n.Layout().Members {
		if id := raftgroup.NodeID(member.Id); id != n.self {
			out.gauge("flotilla_raft_follower_lag_entries", "The most committed entries that a peer lacks in a group led here.",
				float64(followerLag[id]), "peer", member.Id)
		}
	}

	stats := n.host.Stats()
	out.counter("flotilla_raft_elections_total", "Elections in which a replica here stood.", float64(stats.Campaigns))
	out.counter("flotilla_raft_leader_changes_total", "New leaders that the replicas here have seen.", float64(stats.LeaderChanges))
	out.counter("flotilla_raft_snapshots_sent_total", "Snapshots that a peer took from this node.", float64(stats.SnapshotsSent))
	out.counter("flotilla_raft_snapshots_installed_total", "Snapshots installed here.", float64(stats.SnapshotsInstalled))
	out.gauge("flotilla_raft_log_bytes", "What the shared log holds.", float64(stats.LogBytes))
	n.logSyncs.Collect(out)
}

func (n *Node) collectStorage(out samples) {
	stats := n.store.Stats()
	out.counter("flotilla_storage_flushes_total", "Write buffers flushed.", float64(stats.Flushes.Count))
	out.counter("flotilla_storage_flush_seconds_total", "Time spent flushing.", stats.Flushes.Time.Seconds())
	out.counter("flotilla_storage_merge_steps_total", "Transactions that merged runs.", float64(stats.MergeSteps.Count))
	out.counter("flotilla_storage_merge_seconds_total", "Time spent merging.", stats.MergeSteps.Time.Seconds())
	out.gauge("flotilla_storage_buffer_bytes", "Memory in write buffers.", float64(stats.BufferBytes))
	out.gauge("flotilla_storage_buffer_limit_bytes", "The budget for write buffers.", float64(stats.BudgetBytes))
	out.gauge("flotilla_storage_ranges_backlogged", "Ranges whose writes wait for a flush or a merge.", float64(stats.Backlogged))
	out.gauge("flotilla_storage_file_bytes", "The size of the range files.", float64(n.load().Bytes))
	out.gauge("flotilla_disk_full", "1 while the disk is too full for more data.", oneIf(n.host.DiskFull()))
	if free, total, err := disk.Space(n.folder.Path()); err == nil {
		out.gauge("flotilla_disk_free_bytes", "Free space where the data folder is.", float64(free))
		out.gauge("flotilla_disk_size_bytes", "The size of that file system.", float64(total))
	}
}
