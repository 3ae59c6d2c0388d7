import java.lang.reflect.Field;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Arrays;

/**
 * Runs another main class with "every interface" meaning loopback: {@code OnLoopback CLASS ARGS...}.
 *
 * <p>Beam opens its gRPC servers (jobs, artifacts, and the control, data and state channels of each worker) by port
 * alone, whatever host it is given, and they run anyone's code without authentication. No setting changes that, so
 * this replaces the wildcard address that the JDK caches.
 */
public final class OnLoopback {
  public static void main(String[] args) throws Exception {
    Field implField = InetAddress.class.getDeclaredField("impl");
    implField.setAccessible(true);
    Object impl = implField.get(null);
    Field wildcard = impl.getClass().getDeclaredField("anyLocalAddress");
    wildcard.setAccessible(true);
    wildcard.set(impl, InetAddress.getLoopbackAddress());
    if (!new InetSocketAddress(0).getAddress().isLoopbackAddress()) {
      throw new IllegalStateException("This JDK would listen on every interface. Use Java 17.");
    }
    Object rest = Arrays.copyOfRange(args, 1, args.length);
    Class.forName(args[0]).getMethod("main", String[].class).invoke(null, rest);
  }
}
