package metrics

import (
	"net"
	"sync"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// CountConnections returns a listener whose TCP connections are counted under the name of a protocol.
func CountConnections(listener net.Listener, protocol string, registry prometheus.Registerer) net.Listener {
	labels := prometheus.Labels{"protocol": protocol}
	return &countingListener{
		Listener: listener,
		open: promauto.With(registry).NewGauge(prometheus.GaugeOpts{
			Name: "flotilla_connections", Help: "Open client connections.", ConstLabels: labels,
		}),
		accepted: promauto.With(registry).NewCounter(prometheus.CounterOpts{
			Name: "flotilla_connections_accepted_total", Help: "Client connections accepted.", ConstLabels: labels,
		}),
	}
}

type countingListener struct {
	net.Listener
	open     prometheus.Gauge
	accepted prometheus.Counter
}

func (l *countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	tcp, ok := conn.(tcpConn)
	if !ok {
		return conn, err
	}
	l.accepted.Inc()
	l.open.Inc()
	return &countedConn{tcp, sync.OnceFunc(l.open.Dec)}, nil
}

// tcpConn is what servers use of a TCP connection, and so what counting must not hide.
type tcpConn interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
}

type countedConn struct {
	tcpConn
	closed func()
}

func (c *countedConn) Close() error {
	c.closed()
	return c.tcpConn.Close()
}
