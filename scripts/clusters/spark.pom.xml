<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars of Spark and of Beam's job server for it, which is a class of Beam's Spark runner. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>pairfold</groupId>
  <artifactId>spark-cluster</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <properties>
    <beam.version>2.77.0</beam.version>
    <spark.version>3.5.10</spark.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.beam</groupId>
      <artifactId>beam-runners-spark-3</artifactId>
      <version>${beam.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-core_2.12</artifactId>
      <version>${spark.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-streaming_2.12</artifactId>
      <version>${spark.version}</version>
    </dependency>
  </dependencies>
</project>
