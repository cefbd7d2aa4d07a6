package compile

func (r *run) collectGenerators() {
	for _, e := range r.sound {
		if e.job.generator != nil {
			r.output.Generators = append(r.output.Generators, e.job.generator)
		}
	}
}
