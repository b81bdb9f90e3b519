package load

import "bytes"

const (
	consumedJobs = 20_000
	waitingJobs  = 100
)

var queue = table{
	name: "queue", definition: "(k int, position bigint, v blob, PRIMARY KEY (k, position))",
	rows: consumedJobs + waitingJobs, fill: enqueue,
}

// enqueue writes a job, and deletes it again if it is among the first.
func enqueue(w *worker, position int64) (bool, error) {
	w.value = appendValue(w.value[:0], position, 0)
	err := w.query("INSERT INTO queue (k, position, v) VALUES (?, ?, ?)", 0, position, w.value).Exec()
	if err == nil && position < consumedJobs {
		err = w.query("DELETE FROM queue WHERE k = ? AND position = ?", 0, position).Exec()
	}
	return true, err
}

func readQueueHead(w *worker, _ int64) (bool, error) {
	var position int64
	if err := w.query("SELECT position, v FROM queue WHERE k = ? LIMIT 1", 0).Scan(&position, &w.value); err != nil {
		return true, found(err, "job", consumedJobs)
	}
	if w.expected = appendValue(w.expected[:0], consumedJobs, 0); position != consumedJobs || !bytes.Equal(w.value, w.expected) {
		return true, wrongAnswer("the queue begins with job %d, holding %x, not with job %d", position, w.value, consumedJobs)
	}
	return true, nil
}
