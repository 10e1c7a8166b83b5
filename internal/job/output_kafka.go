package job

import (
	kafkasink "tidemark/internal/sink/kafka"
)

func readKafkaOutput(block node, e *outputEntry) *kafkasink.Options {
	s := block.sectionOr("topic")
	defer s.close()
	output := &kafkasink.Options{Topic: s.need("topic").checked(checkTopic), Key: s.get("key").essentially().list()}
	output.AtLeastOnce = s.get("at_least_once").boolean()
	for _, key := range clusterKeys {
		if !s.get(key).absent() && output.Kafka == nil {
			output.Kafka = readCluster(s)
		}
	}
	warnOfLoop(e.node, output, e.inputs)
	return output
}

func warnOfLoop(n node, output *kafkasink.Options, inputs map[string]Input) {
	for _, input := range inputs {
		if input.Topic == output.Topic && input.Kafka == nil && output.Kafka == nil {
			n.warn("writes to a topic that the job also reads, so its rows come back as events")
			return
		}
	}
}
