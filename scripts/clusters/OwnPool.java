import java.net.URI;
import org.apache.beam.vendor.grpc.v1p69p0.io.grpc.NameResolver;
import org.apache.beam.vendor.grpc.v1p69p0.io.grpc.NameResolverProvider;
import org.apache.beam.vendor.grpc.v1p69p0.io.grpc.NameResolverRegistry;
import org.apache.beam.vendor.grpc.v1p69p0.io.grpc.internal.DnsNameResolverProvider;
import org.apache.flink.runtime.taskexecutor.TaskManagerRunner;

/**
 * A task manager for which the gRPC address {@code pool:///own} means the one in {@code -Dpool.address}.
 *
 * <p>A job names one worker pool for all task managers. On a real cluster {@code localhost:N} is a different pool on
 * each machine; on one machine it would be the same pool.
 */
public final class OwnPool extends NameResolverProvider {
  public static void main(String[] args) throws Exception {
    NameResolverRegistry.getDefaultRegistry().register(new OwnPool());
    TaskManagerRunner.main(args);
  }

  @Override
  public NameResolver newNameResolver(URI target, NameResolver.Args args) {
    if (!getDefaultScheme().equals(target.getScheme())) {
      return null;
    }
    URI own = URI.create("dns:///" + System.getProperty("pool.address"));
    return new DnsNameResolverProvider().newNameResolver(own, args);
  }

  @Override
  public String getDefaultScheme() {
    return "pool";
  }

  @Override
  protected boolean isAvailable() {
    return true;
  }

  /** The lowest, so that an address without a scheme is resolved as usual. */
  @Override
  protected int priority() {
    return 0;
  }
}
