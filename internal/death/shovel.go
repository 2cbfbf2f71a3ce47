package death

// replays says how often a shovel has taken the message out of queue, other than to put it back. A shovel
// publishes anew, and from RabbitMQ 4.0 the broker then starts x-death afresh.
func replays(headers Table, queue string) (n int) {
	hops, _ := headers["x-shovelled"].([]any)
	for _, value := range hops {
		hop, _ := value.(Table)
		if wireText(hop["src-queue"]) == queue {
			n++
		}
		if wireText(hop["dest-queue"]) == queue {
			n--
		}
	}
	return max(n, 0)
}
