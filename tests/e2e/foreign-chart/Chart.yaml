apiVersion: v2
name: postgresql
description: Stands for a chart that its users cannot edit. It mounts its password and its key as files.
version: 0.0.0
