"""agent.yaml and `Agent`. Import them from `stalwart_agents`."""
