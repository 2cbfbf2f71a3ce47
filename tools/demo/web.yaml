# The login of the exporter in compose.yaml: demo, with the password demo.
basic_auth_users:
  demo: $2b$10$8nZj7Vh.cwxhZSxjYj9ILej5ORe6LYJGDMRbS50ijNRJmSGPYRbjO
