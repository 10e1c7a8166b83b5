package monitor

import (
	"cmp"
	"strings"

	"tidemark/internal/job"
)

// connection is an input or output, and where it is. It never holds an address or a credential.
type connection struct {
	Verb  string `json:"verb"`
	Name  string `json:"name"`
	Place string `json:"place"`
}

func (s *target) connections() (all []connection) {
	for _, input := range s.plan.Inputs {
		place := "its trigger's files"
		if topic := s.job.Inputs[input.Alias].Topic; topic != "" {
			place = "topic " + topic
		}
		all = append(all, connection{"Reads", input.Alias, place})
	}
	for _, reference := range s.plan.References {
		if from := s.job.Inputs[reference.Alias].Reference; from != nil && from.Topic != "" {
			all = append(all, connection{"Looks up", reference.Alias, "topic " + from.Topic})
		} else if from != nil {
			all = append(all, connection{"Looks up", reference.Alias, cmp.Or(from.Path, "Redis hash "+from.RedisPrefix+":*")})
		}
	}
	for _, output := range s.plan.Outputs {
		all = append(all, connection{"Writes", output.Alias, PlaceOf(s.job.Outputs[output.Alias])})
	}
	return all
}

// PlaceOf says where an output's rows go, with no address or credential.
func PlaceOf(output job.Output) string {
	switch {
	case output.Redis != nil:
		key := output.Redis.Prefix
		if id := output.Redis.ID; len(id) > 0 {
			key += ":<" + strings.Join(id, ">:<") + ">"
		}
		return "Redis " + output.Redis.Type + " " + key
	case output.Kafka != nil:
		return "topic " + output.Kafka.Topic
	case output.Postgres != nil:
		return "PostgreSQL table " + output.Postgres.Table
	case output.Files != nil:
		return output.Files.Destination()
	case output.HTTP != nil:
		return "an HTTP endpoint"
	}
	return "standard output"
}
